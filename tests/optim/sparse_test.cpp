// A gradient that is held as a few rows must act as the whole one does.
#include "testing.h"

namespace {

constexpr int64_t rows = 500;

struct Table {
  ParameterStore params{{.dtype = DType::f64}};
  nn::Embedding embed{params.root(), rows, 3};

  /// A product by a matrix of ones and zeros reads the same rows, and has a whole gradient.
  Gradients gradients(const Ids& ids, bool by_product) const {
    const auto look_up = [&](const Tensor& ids) {
      return by_product ? matmul(cast(one_hot(ids, rows), DType::f64), embed.weight) : embed(ids);
    };
    Tape tape;
    return tape.backward(sum(square(look_up(i64(ids)))) + sum(sin(look_up(i64({7})))));
  }
};

using Make = std::function<std::unique_ptr<optim::Optimizer>(const ParameterStore&)>;

template <class Optimizer, class Options>
Make maker(const Options& options) {
  return [=](const ParameterStore& params) { return std::make_unique<Optimizer>(params, options); };
}

}  // namespace

TEST_CASE("a step on some rows of a table equals the step on the whole") {
  const Make make =
      GENERATE(maker<optim::SGD>(optim::SGDOptions{.lr = 0.1, .max_grad_norm = 1}),
               maker<optim::SGD>(optim::SGDOptions{.lr = 0.1, .momentum = 0.9}),
               maker<optim::SGD>(optim::SGDOptions{.lr = 0.1, .weight_decay = 0.1}),
               maker<optim::Adagrad>(optim::AdagradOptions{.lr_decay = 0.5, .initial_accumulator_value = 2}),
               maker<optim::Adam>(optim::AdamOptions{}));
  const auto trained = [&](bool by_product) {
    const Table table;
    const auto optimizer = make(table.params);
    for (const Ids& ids : {Ids{3, 7, 3}, Ids{499}, Ids(40, 3)}) {
      Gradients sum;
      sum += table.gradients(ids, by_product);
      sum += table.gradients({0, 499}, by_product);
      sum *= 0.5;
      optimizer->step(sum);
    }
    return table.embed.weight;
  };
  CHECK_THAT(trained(false), Near(trained(true), 1e-14));
}

TEST_CASE("a step of SGD or Adagrad allocates for the rows that were used") {
  ParameterStore params;
  const nn::Embedding table(params.root(), 50'000, 4);
  const auto optimizer =
      GENERATE(maker<optim::SGD>(optim::SGDOptions{}), maker<optim::Adagrad>(optim::AdagradOptions{}))(params);
  const auto step = [&] {
    Tape tape;
    optimizer->step(tape.backward(sum(table(i64({5, 9})))));
  };
  step();
  const Profiler profiler;
  step();
  int64_t bytes = 0;
  for (const ProfileRow& row : profiler.rows()) bytes += row.bytes;
  CHECK(bytes > 0);
  CHECK(bytes < 10'000);
}

TEST_CASE("whoever looks at such a gradient sees the whole and may change it") {
  const Table table;
  const Tensor& weight = table.embed.weight;
  const Tensor before = clone(weight);
  const Gradients gradients = table.gradients({3}, false);
  Gradients doubled = gradients;
  doubled *= 2;
  CHECK_THAT(doubled[weight], Near(2 * table.gradients({3}, true)[weight], 1e-14));

  gradients[weight].assign(ones({}, DType::f64));
  optim::SGD(table.params, {.lr = 1}).step(gradients);
  CHECK_THAT(weight, Near(before - 1, 1e-14));
}

TEST_CASE("rows join a whole gradient of the same table and reach a hook") {
  const Table table;
  const Tensor& weight = table.embed.weight;
  const bool has_hook = GENERATE(false, true);
  const Tensor counts = expand(unsqueeze(bincount(i64({2, 2}), {.minlength = rows}), 1), {rows, 3});
  Tape tape;
  if (has_hook) register_hook(weight, [](Tensor& gradient) { gradient = -gradient; });
  const Tensor whole = sum(weight);
  CHECK_THAT(tape.backward(whole + sum(table.embed(i64({2, 2}))))[weight], Near((has_hook ? -1 : 1) * (counts + 1)));
}
