#pragma once

#include <reel/core/tensor.h>

// Elementwise ops on two tensors or numbers, broadcast as in NumPy. A boolean or integer operand is converted to the
// dtype of a float operand. Mixing f32 with f64 is an error.
namespace reel {

/// A parameter type for a tensor or a number. It must not outlive the call.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor), dtype_(tensor.dtype()) {}

  template <class T, std::enable_if_t<std::is_floating_point_v<T>, int> = 0>
  Operand(T number) : dtype_(DType::f32), real_(number) {}

  template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  Operand(T number) : dtype_(std::is_same_v<T, bool> ? DType::boolean : DType::i64), integer_(number) {}

 private:
  friend struct Promoted;

  const Tensor* tensor_ = nullptr;
  DType dtype_;
  double real_ = 0;
  int64_t integer_ = 0;
};

Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
Tensor operator/(const Operand& a, const Operand& b);  ///< true division: integers give f32
Tensor operator-(const Tensor& x);

/// `a = a + b`, and so on: the handle moves to a new tensor. To change a parameter, use an optimizer or `assign`.
Tensor& operator+=(Tensor& a, const Operand& b);
Tensor& operator-=(Tensor& a, const Operand& b);
Tensor& operator*=(Tensor& a, const Operand& b);
Tensor& operator/=(Tensor& a, const Operand& b);

/// Two integers give an exact i64, and throw if the result does not fit; but if the exponent is a negative number, they
/// give f32. Where the base is 0, the exponent's gradient is 0.
Tensor pow(const Operand& base, const Operand& exponent);

/// As Python's % and //: the quotient is rounded down, so the remainder has the sign of `b`. Integers stay integers,
/// and dividing them by 0 is an error.
Tensor remainder(const Operand& a, const Operand& b);
Tensor floor_divide(const Operand& a, const Operand& b);

/// The angle of the point (x, y), from -pi to pi. At the origin its gradient is 0.
Tensor atan2(const Operand& y, const Operand& x);

/// If either side is NaN, so is the result. At a tie, each side gets half of the gradient.
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);

}  // namespace reel
