#include <reel/core/creation.h>
#include <reel/core/internal/sweep.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/logic.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>
#include <reel/ops/transforms.h>

#include <optional>

namespace reel {
namespace {

using detail::TapeState;
using Tensors = std::vector<Tensor>;

/// One transform's use of the caller's tape or, if none is recording, of one of its own.
class Differentiation {
 public:
  explicit Differentiation(const char* op) : op_(op) {
    if (!TapeState::recording()) own_.emplace();
  }

  /// Each input gets a node of its own, so that the function's other uses of the same tensor do not count.
  Tensors arguments(TensorList inputs) const {
    Tensors result = inputs.to_vector();
    for (Tensor& x : result) {
      check_floats(op_, {x});
      if (own_ || !x.is_tracked()) {
        TapeState::recording()->track(x);
      } else {
        x = record(op_, {x}, detach(x), saving(), [](Backward& b) { b.add(0, b.grad()); });
      }
    }
    return result;
  }

  /// v^T dy/dx, as the transform's result.
  Tensors pull_back(const Tensor& y, const Tensors& x, const Tensor& v) const {
    check_floats(op_, {y, v});
    check_shape(op_, "v", v, y.shape());
    if (!v.defined() && y.numel() != 1) throw Error("{}: the value has shape {}, not one element", op_, y.shape());
    if (y.is_tracked()) return detail::grad(*TapeState::recording(), y, x, {.create_graph = !own_, .upstream = v});
    Tensors none;
    for (const Tensor& input : x) none.push_back(zeros_like(input));
    return none;
  }

  /// The sum of the products of `a` and `v`.
  Tensor dot(const Tensors& a, TensorList v) const {
    if (a.size() != v.size() || a.empty()) throw Error("{}: got {} inputs and {} of v", op_, a.size(), v.size());
    Tensor total = zeros({}, a[0].type());
    for (size_t i = 0; i < a.size(); ++i) {
      if (!v[i].defined()) throw Error("{}: v is undefined", op_);
      check_floats(op_, {a[i], v[i]});
      check_shape(op_, "v", v[i], a[i].shape());
      total += sum(a[i] * (own_ ? detach(v[i]) : v[i]));
    }
    return total;
  }

  Tensor result(const Tensor& y) const { return own_ ? detach(y) : y; }

 private:
  const char* op_;
  std::optional<Tape> own_;
};

FunctionOfMany on_lists(const Function& f) {
  return [&f](const Tensors& x) { return f(x[0]); };
}

ValueAndProduct<Tensor> with_single_product(const ValueAndProduct<Tensors>& result) {
  return {result.value, result.product[0]};
}

}  // namespace

ValueAndProduct<Tensors> vjp(const FunctionOfMany& f, TensorList x, const Tensor& v) {
  const Differentiation d("vjp");
  const Tensors inputs = d.arguments(x);
  const Tensor y = f(inputs);
  return {d.result(y), d.pull_back(y, inputs, v)};
}

/// u^T J is linear in u, and the gradient of u^T J v with respect to u is J v.
ValueAndProduct<Tensor> jvp(const FunctionOfMany& f, TensorList x, TensorList v) {
  const Differentiation d("jvp");
  const Differentiation recorded("jvp");
  const Tensors inputs = d.arguments(x);
  const Tensor y = f(inputs);
  const Tensors u = d.arguments({zeros_like(y)});
  return {d.result(y), d.pull_back(d.dot(recorded.pull_back(y, inputs, u[0]), v), u, {})[0]};
}

ValueAndProduct<Tensors> hvp(const FunctionOfMany& f, TensorList x, TensorList v) {
  const Differentiation d("hvp");
  const Differentiation recorded("hvp");
  const Tensors inputs = d.arguments(x);
  const Tensor y = f(inputs);
  return {d.result(y), d.pull_back(d.dot(recorded.pull_back(y, inputs, {}), v), inputs, {})};
}

ValueAndProduct<Tensor> vjp(const Function& f, const Tensor& x, const Tensor& v) {
  return with_single_product(vjp(on_lists(f), TensorList{x}, v));
}

ValueAndProduct<Tensor> jvp(const Function& f, const Tensor& x, const Tensor& v) {
  return jvp(on_lists(f), TensorList{x}, TensorList{v});
}

ValueAndProduct<Tensor> hvp(const Function& f, const Tensor& x, const Tensor& v) {
  return with_single_product(hvp(on_lists(f), TensorList{x}, TensorList{v}));
}

Tensor jacobian(const Function& f, const Tensor& x) {
  const Differentiation d("jacobian");
  const Tensors inputs = d.arguments({x});
  const Tensor y = f(inputs[0]);
  const Tensor positions = reshape(arange(y.numel()), y.shape());
  Shape shape = y.shape();
  for (int64_t size : x.shape()) shape.push_back(size);
  Tensors rows(y.numel());
  for (int64_t i = 0; i < y.numel(); ++i) rows[i] = flatten(d.pull_back(y, inputs, cast(positions == i, y.dtype()))[0]);
  return rows.empty() ? zeros(shape, x.type()) : reshape(cat(rows), shape);
}

Tensor hessian(const Function& f, const Tensor& x) {
  const auto gradient = [&](const Tensor& at) { return Differentiation("hessian").pull_back(f(at), {at}, {})[0]; };
  return jacobian(gradient, x);
}

}  // namespace reel
