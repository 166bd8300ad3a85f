#include <numbers>

#include "plain_matrix.h"

namespace {

using namespace distributions;
using All = std::vector<Values>;

constexpr int64_t n = 4;
constexpr double two_pi = 2 * std::numbers::pi;

template <class Distribution>
Tensor reparameterized(const Distribution& distribution) {
  Generator generator(5);
  return distribution.rsample(generator);
}

/// What `reparameterized` draws.
Values standard_noise(const Shape& shape) {
  Generator generator(5);
  return Values(randn(shape, generator, DType::f64));
}

double normal_density(double x, double mean, double deviation) {
  return std::exp(-std::pow((x - mean) / deviation, 2) / 2) / (deviation * std::sqrt(two_pi));
}

/// x[first] a mean [batch, n], and x[first + 1] the makings of a covariance
MultivariateNormal gaussian(const Inputs& x, size_t first = 0) {
  return {x[first], {.covariance_matrix = covariance_from(x[first + 1])}};
}

Plain covariance_at(const Values& x, const Shape& i) { return covariance_from(plain_matrix(x, i[0], n, n)); }

/// (a - b)^T C^-1 (a - b)
double squared_distance(const Values& a, const Values& b, const Plain& covariance, const Shape& i) {
  Plain gap(1);
  for (int64_t k = 0; k < n; ++k) gap[0].push_back(a[{i[0], k}] - b[{i[0], k}]);
  return times(times(gap, inverse(covariance)), turned(gap))[0][0];
}

double gaussian_log_density(const All& x, const Shape& i) {
  const Plain c = covariance_at(x[1], i);
  return -(squared_distance(x[2], x[0], c, i) + std::log(std::pow(two_pi, n) * determinant(c))) / 2;
}

double gaussian_divergence(const All& x, const Shape& i) {
  const Plain p = covariance_at(x[1], i);
  const Plain q = covariance_at(x[3], i);
  const double trace = total(n, TERM(times(inverse(q), p)[k][k]));
  return (trace + squared_distance(x[0], x[2], q, i) - n + std::log(determinant(q) / determinant(p))) / 2;
}

double chance(const Values& logits, int64_t row, int64_t label) {
  return std::exp(logits[{row, label}]) / total(wide, TERM(std::exp(logits[{row, k}])));
}

/// -p log q - (1 - p) log(1 - q)
double surprise(double p, double q) { return -p * std::log(q) - (1 - p) * std::log(1 - q); }

}  // namespace

// clang-format off
std::vector<OpRecord> distribution_records() {
  const Shape s{batch, wide};
  const Inputs normal{noise(s), positive({wide}), noise(s), positive(s)}, two{noise(s), noise(s)};
  const Inputs joint{noise({batch, n}), noise({batch, n, n}), noise({batch, n}), noise({n, n})};
  const Tensor labels = i64({18, 1, 0}), heads = noise(s) > 0, shares = 0.1 + 0.8 * sigmoid(noise(s));
  const Values draws = standard_noise(s), joint_draws = standard_noise({batch, n});
  return {
      {"Normal log_prob", {normal[0], normal[1], normal[2]}, OP(Normal(x[0], x[1]).log_prob(x[2])), s,
       ORACLE(std::log(normal_density(x[2][i], x[0][i], x[1][i])))},
      {"Normal entropy", {normal[0], normal[1]}, OP(Normal(x[0], x[1]).entropy()), s,
       ORACLE(std::log(two_pi * std::numbers::e * x[1][i] * x[1][i]) / 2)},
      {"Normal rsample", {normal[0], normal[1]}, OP(reparameterized(Normal(x[0], x[1]))), s, ORACLE(x[0][i] + x[1][i] * draws[i])},
      {"kl_divergence of Normal", normal, OP(kl_divergence(Normal(x[0], x[1]), Normal(x[2], x[3]))), s,
       ORACLE(std::log(x[3][i] / x[1][i]) + (std::pow(x[1][i], 2) + std::pow(x[0][i] - x[2][i], 2)) / (2 * std::pow(x[3][i], 2)) - 0.5)},

      {"MultivariateNormal log_prob", {joint[0], joint[1], joint[2]}, OP(gaussian(x).log_prob(x[2])), {batch}, gaussian_log_density},
      {"MultivariateNormal log_prob with one covariance", {noise({n}), joint[3], joint[2]}, OP(gaussian(x).log_prob(x[2])), {batch},
       gaussian_log_density},
      {"MultivariateNormal entropy", {joint[0], joint[1]}, OP(gaussian(x).entropy()), {batch},
       ORACLE(std::log(std::pow(two_pi * std::numbers::e, n) * determinant(covariance_at(x[1], i))) / 2)},
      {"MultivariateNormal rsample", {joint[0], joint[3]}, OP(reparameterized(gaussian(x))), {batch, n},
       ORACLE(x[0][i] + total(n, TERM((lower_root(covariance_at(x[1], i))[i[1]][k] * joint_draws[{i[0], k}]))))},
      {"kl_divergence of MultivariateNormal", joint, OP(kl_divergence(gaussian(x), gaussian(x, 2))), {batch}, gaussian_divergence},

      {"Categorical log_prob", {two[0], labels}, OP(Categorical({.logits = x[0]}).log_prob(x[1])), {batch},
       ORACLE(std::log(chance(x[0], i[0], x[1].id(i))))},
      {"Categorical log_prob from probabilities", {positive({wide}), labels}, OP(Categorical({.probs = x[0]}).log_prob(x[1])), {batch},
       ORACLE(std::log(x[0][{x[1].id(i)}] / total(wide, TERM(x[0][{k}]))))},
      {"Categorical entropy", {two[0]}, OP(Categorical({.logits = x[0]}).entropy()), {batch},
       ORACLE(-total(wide, TERM(chance(x[0], i[0], k) * std::log(chance(x[0], i[0], k)))))},
      {"kl_divergence of Categorical", two, OP(kl_divergence(Categorical({.logits = x[0]}), Categorical({.logits = x[1]}))), {batch},
       ORACLE(total(wide, TERM(chance(x[0], i[0], k) * std::log(chance(x[0], i[0], k) / chance(x[1], i[0], k)))))},

      {"Bernoulli log_prob", {two[0], heads}, OP(Bernoulli({.logits = x[0]}).log_prob(x[1])), s, ORACLE(-surprise(x[1][i], logistic(x[0][i])))},
      {"Bernoulli entropy", {shares}, OP(Bernoulli({.probs = x[0]}).entropy()), s, ORACLE(surprise(x[0][i], x[0][i]))},
      {"kl_divergence of Bernoulli", {shares, two[1]}, OP(kl_divergence(Bernoulli({.probs = x[0]}), Bernoulli({.logits = x[1]}))), s,
       ORACLE(surprise(x[0][i], logistic(x[1][i])) - surprise(x[0][i], x[0][i]))},
  };
}
// clang-format on
