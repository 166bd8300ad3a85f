#include "testing.h"

using namespace distributions;

TEST_CASE("draws have their distribution's shape and moments") {
  constexpr int64_t count = 20'000;
  constexpr double four_deviations = 0.03;
  Generator generator(1);

  const Tensor normal = Normal(f32({1, -2}), 0.5).sample(generator, {count});
  CHECK(normal.shape() == Shape{count, 2});
  CHECK_THAT(cat({mean(normal, 0), stddev(normal, 0)}), Near({1, -2, 0.5, 0.5}, four_deviations / 2));

  const Tensor covariance = f32({1, 0.6, 0.6, 0.5}, {2, 2});
  const Tensor joint =
      MultivariateNormal(f32({3, 0}), {.covariance_matrix = covariance}).sample(generator, {count}) - f32({3, 0});
  CHECK_THAT(matmul(transpose(joint, 0, 1), joint) / count, Near(covariance, four_deviations));

  const Tensor chances = f32({0.2, 0, 0.8, 0.5, 0.5, 0}, {2, 3});
  const Tensor classes = Categorical({.logits = log(chances) + 7}).sample(generator, {count / 2, 2});
  CHECK(classes.shape() == Shape{count / 2, 2, 2});
  CHECK_THAT(sum(one_hot(classes, 3), {0, 1}) / count, Near(chances, four_deviations / 2));
  CHECK_THAT(mean(Bernoulli({.probs = chances}).sample(generator, {count}), 0), Near(chances, four_deviations / 2));
}

TEST_CASE("only rsample carries a gradient") {
  Generator generator;
  Tape tape;
  const Tensor mean = tape.watch(zeros({2}));
  CHECK(Normal(mean, 1).rsample(generator).is_tracked());
  CHECK_FALSE(Normal(mean, 1).sample(generator).is_tracked());
  CHECK_FALSE(MultivariateNormal(mean, {.scale_tril = eye(2)}).sample(generator).is_tracked());
  CHECK_FALSE(Bernoulli({.logits = mean}).sample(generator).is_tracked());
}

TEST_CASE("a class that cannot occur adds nothing to an entropy or a divergence") {
  const Tensor masked = f32({0, -inf, 0});
  const Categorical uniform({.probs = ones({3})});
  CHECK_THAT(Categorical({.logits = masked}).entropy(), Near({std::log(2)}));
  CHECK_THAT(gradient(OF_X(Categorical({.logits = x}).entropy()), masked), Near({0, 0, 0}));
  CHECK_THAT(gradient(OF_X(kl_divergence(Categorical({.logits = x}), Categorical({.logits = masked}))), masked),
             Near({0, 0, 0}));
  CHECK_THAT(kl_divergence(Categorical({.logits = masked}), uniform), Near({std::log(1.5)}));
  CHECK_THAT(kl_divergence(uniform, Categorical({.probs = f32({1, 0, 1})})), Near({inf}));
  CHECK_THAT(kl_divergence(Bernoulli({.probs = f32({0, 1, 0.5})}), Bernoulli({.probs = f32({0.5, 1, 1})})),
             Near({std::log(2), 0, inf}));
  CHECK_THAT(Bernoulli({.logits = f32({inf, -200})}).log_prob(ones({})), Near({0, -200}));
}

TEST_CASE("a distribution names the parameter that is wrong") {
  CHECK_THROWS_WITH(Normal(0, f32({1, -2})), Says("Normal", "scale", "-2"));
  CHECK_THROWS_WITH(Normal(zeros({2}), ones({3})), Says("Normal", "[2]", "[3]"));
  CHECK_THROWS_WITH(MultivariateNormal(zeros({2}), {}), Says("covariance_matrix", "scale_tril"));
  CHECK_THROWS_WITH(MultivariateNormal(zeros({2}), {.covariance_matrix = ones({2, 2})}), Says("not positive definite"));
  CHECK_THROWS_WITH(MultivariateNormal(zeros({2}), {.scale_tril = eye(2)}).log_prob(zeros({1})),
                    Says("[..., 2]", "[1]"));
  CHECK_THROWS_WITH(Categorical({.probs = f32({1, -1})}), Says("Categorical", "at least 0"));
  CHECK_THROWS_WITH(Categorical({.logits = zeros({2})}).log_prob(i64({2})), Says("Categorical", "class 2"));
  CHECK_THROWS_WITH(MultivariateNormal(zeros({2}), {.scale_tril = triu(ones({2, 2}))}), Says("lower triangular"));
  CHECK_THROWS_WITH(MultivariateNormal(zeros({2}), {.covariance_matrix = triu(ones({2, 2}))}), Says("symmetric"));
  Generator generator;
  CHECK_THROWS_WITH(Bernoulli({.logits = f32({not_a_number})}).sample(generator), Says("Bernoulli", "NaN"));
  CHECK_THROWS_WITH(Categorical({.logits = f32({-inf, -inf})}).sample(generator), Says("Categorical", "-inf"));
  CHECK_THROWS_WITH(Bernoulli({.probs = f32({2})}), Says("Bernoulli", "from 0 to 1"));
  CHECK_THROWS_WITH(Bernoulli({.probs = f32({1}), .logits = f32({1})}), Says("either"));
}
