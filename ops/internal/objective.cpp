#include <reel/core/creation.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/internal/objective.h>
#include <reel/ops/math.h>
#include <reel/ops/reduce.h>

namespace reel {
namespace {

Tensor weighted_sum(const Tensor& x, Generator& generator) {
  return sum(x * (0.5 + rand(x.shape(), generator, x.type())));
}

}  // namespace

Tensor Objective::scalar(const std::vector<Tensor>& x) const {
  const detail::Replay replay(modes_);
  Tensor y = function_(x);
  if (y.dtype() != DType::f64) return y;
  // With a bend, the last op's upstream gradient varies too, and its derivative has to be right in that.
  if (order > 1) y = y + sin(y) / 2;
  Generator fixed(1);
  return y.numel() == 1 ? y : weighted_sum(y, fixed);
}

Objective::Recorded Objective::record(Tape& tape) const {
  Recorded result;
  std::vector<Tensor> x = inputs;
  for (Tensor& input : x) {
    if (is_floating(input.dtype())) result.watched.push_back(input = tape.watch(input));
  }
  result.value = scalar(x);
  Generator fixed(3);
  for (int k = 1; k < order && result.value.is_tracked(); ++k) {
    Tensor slope = zeros({}, result.value.type());
    for (const Tensor& g : tape.grad(result.value, result.watched, {.create_graph = true})) {
      slope += weighted_sum(g, fixed);
    }
    result.value = slope;
  }
  return result;
}

Tensor Objective::value() const {
  if (order == 1) return scalar(inputs);
  Tape tape;
  return detach(record(tape).value);
}

std::vector<Tensor> Objective::gradients(bool create_graph) const {
  Tape tape;
  const auto [y, watched] = record(tape);
  std::vector<Tensor> found;
  if (y.is_tracked() && create_graph) {
    found = tape.grad(y, watched, {.create_graph = true});
  } else {
    const Gradients all = y.is_tracked() ? tape.backward(y) : Gradients();  // the very path that training takes
    for (const Tensor& x : watched) found.push_back(all.contains(x) ? all[x] : zeros_like(x));
  }
  std::vector<Tensor> result(inputs.size());
  for (size_t k = 0, next = 0; k < inputs.size(); ++k) {
    if (is_floating(inputs[k].dtype())) result[k] = detach(found[next++]);
  }
  return result;
}

}  // namespace reel
