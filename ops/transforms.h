#pragma once

#include <reel/core/function.h>

// Derivatives of a function with respect to its arguments. They need no tape. Under a tape that is recording they act
// like any other op: their results have gradients, with respect to parameters too, and so they can be nested.
namespace reel {

template <class T>
struct ValueAndProduct {
  Tensor value;  ///< the function's
  T product;
};

/// v^T J, for a `v` with the shape of the value. If the value has 1 element, leave `v` out to get the gradient.
ValueAndProduct<Tensor> vjp(const Function& f, const Tensor& x, const Tensor& v = {});
ValueAndProduct<std::vector<Tensor>> vjp(const FunctionOfMany& f, TensorList x, const Tensor& v = {});

/// J v, for a `v` with the shape of `x`. It takes two backward passes, and so needs ops with second derivatives, and
/// hooks that are linear.
ValueAndProduct<Tensor> jvp(const Function& f, const Tensor& x, const Tensor& v);
ValueAndProduct<Tensor> jvp(const FunctionOfMany& f, TensorList x, TensorList v);

/// H v, for a value with one element and a `v` with the shape of `x`.
ValueAndProduct<Tensor> hvp(const Function& f, const Tensor& x, const Tensor& v);
ValueAndProduct<std::vector<Tensor>> hvp(const FunctionOfMany& f, TensorList x, TensorList v);

/// [the value's shape..., x's shape...], at one backward pass for each element of the value.
Tensor jacobian(const Function& f, const Tensor& x);

/// [x's shape..., x's shape...], for a value with one element.
Tensor hessian(const Function& f, const Tensor& x);

}  // namespace reel
