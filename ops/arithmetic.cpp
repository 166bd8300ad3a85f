#include <reel/core/cpu/basic.h>
#include <reel/core/internal/access.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/cpu/elementwise.h>
#include <reel/ops/internal/activated.h>
#include <reel/ops/internal/derivatives.h>
#include <reel/ops/internal/promotion.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>

#include <cmath>

namespace reel {
namespace {

using kernels::Binary;

Tensor compute_binary(Binary op, const Promoted& x) {
  const Profiled profiled(x.op);
  return kernels::binary(op, x.a, x.b, x.shape);
}

Tensor& rebind(const char* op, Tensor& handle, Tensor value) {
  if (detail::Access::is_parameter(handle)) {
    throw Error(
        "{}: this would leave the parameter unchanged; write w.assign(w - step) to change it, or give the result "
        "another name",
        op);
  }
  handle = std::move(value);
  return handle;
}

Tensor extremum(const char* name, Binary op, const Promoted& x) {
  const Tensor y = compute_binary(op, x);
  return record(name, {x.a, x.b}, y, saving(x.a, x.b), [op](Backward& b, const Tensor& u, const Tensor& v) {
    const Tensor share = where(u == v, 0.5 * b.grad(), b.grad());
    add_broadcast(b, 0, [&] { return where(op == Binary::maximum ? u < v : u > v, 0, share); });
    add_broadcast(b, 1, [&] { return where(op == Binary::maximum ? v < u : v > u, 0, share); });
  });
}

/// The usual exponents need no logarithm.
Tensor power_by_number(const Promoted& x, double exponent) {
  constexpr double most_multiplications = 8;
  if (exponent == 2) return square(x.a);
  if (exponent == 0.5) return sqrt(x.a);
  if (exponent == -0.5) return rsqrt(x.a);
  if (exponent == std::round(exponent) && std::abs(exponent) <= most_multiplications) {
    return activated("pow", {kernels::Activation::whole_power, exponent}, x.a,
                     [](const Tensor& g, const Tensor& u, kernels::Activation f) {
                       return f.a == 0 ? g * 0 : g * f.a * pow(u, f.a - 1);
                     });
  }
  return record("pow", {x.a}, compute_binary(Binary::pow, x), saving(x.a),
                [exponent](Backward& b, const Tensor& u) { b.add(0, b.grad() * exponent * pow(u, exponent - 1)); });
}

}  // namespace

Tensor operator+(const Operand& a, const Operand& b) {
  const Promoted x("add", a, b, DType::i64);
  return record("add", {x.a, x.b}, compute_binary(Binary::add, x), saving(), [](Backward& b) {
    add_broadcast(b, 0, [&] { return b.grad(); });
    add_broadcast(b, 1, [&] { return b.grad(); });
  });
}

Tensor operator-(const Operand& a, const Operand& b) {
  const Promoted x("subtract", a, b, DType::i64);
  return record("subtract", {x.a, x.b}, compute_binary(Binary::subtract, x), saving(), [](Backward& b) {
    add_broadcast(b, 0, [&] { return b.grad(); });
    add_broadcast(b, 1, [&] { return -b.grad(); });
  });
}

Tensor operator*(const Operand& a, const Operand& b) {
  const Promoted x("multiply", a, b, DType::i64);
  const Tensor y = compute_binary(Binary::multiply, x);
  return record("multiply", {x.a, x.b}, y, saving(x.a, x.b), [](Backward& b, const Tensor& u, const Tensor& v) {
    add_broadcast(b, 0, [&] { return b.grad() * v; });
    add_broadcast(b, 1, [&] { return b.grad() * u; });
  });
}

Tensor operator/(const Operand& a, const Operand& b) {
  const Promoted x("divide", a, b, DType::f32);
  const Tensor y = compute_binary(Binary::divide, x);
  return record("divide", {x.a, x.b}, y, saving(x.b, y), [](Backward& b, const Tensor& v, const Tensor& y) {
    add_broadcast(b, 0, [&] { return b.grad() / v; });
    add_broadcast(b, 1, [&] { return -(b.grad() * y / v); });  // not u / v^2, which overflows sooner
  });
}

Tensor operator-(const Tensor& x) {
  if (!is_floating(x.dtype())) return x * -1;
  const OpCall call(x);
  detail::Access::storage(x);  // throws if `x` is undefined
  const Profiled profiled("negate");
  const Tensor y = kernels::empty_beside(x.shape(), x.type(), {x});
  kernels::scale(x, -1, y);
  return record("negate", {x}, y, saving(), [](Backward& b) { b.add(0, -b.grad()); });
}

Tensor& operator+=(Tensor& a, const Operand& b) { return rebind("+=", a, a + b); }
Tensor& operator-=(Tensor& a, const Operand& b) { return rebind("-=", a, a - b); }
Tensor& operator*=(Tensor& a, const Operand& b) { return rebind("*=", a, a * b); }
Tensor& operator/=(Tensor& a, const Operand& b) { return rebind("/=", a, a / b); }

Tensor pow(const Operand& base, const Operand& exponent) {
  const std::optional<double> number = Promoted::number(exponent);
  const Promoted x("pow", base, exponent, number && *number < 0 ? DType::f32 : DType::i64);
  if (number && is_floating(x.a.dtype())) return power_by_number(x, *number);
  const Tensor y = compute_binary(Binary::pow, x);
  return record("pow", {x.a, x.b}, y, saving(x.a, x.b, y),
                [](Backward& b, const Tensor& u, const Tensor& p, const Tensor& y) {
                  // At u = 0 the formulas would multiply 0 by an infinity, where the derivative is 0.
                  add_broadcast(b, 0, [&] { return b.grad() * p * pow(where((u == 0) & (p == 0), 1, u), p - 1); });
                  add_broadcast(b, 1, [&] { return b.grad() * y * log(where(u == 0, 1, u)); });
                });
}

Tensor remainder(const Operand& a, const Operand& b) {
  const Promoted x("remainder", a, b, DType::i64);
  const Tensor y = compute_binary(Binary::remainder, x);
  return record("remainder", {x.a, x.b}, y, saving(x.a, x.b), [](Backward& b, const Tensor& u, const Tensor& v) {
    add_broadcast(b, 0, [&] { return b.grad(); });
    add_broadcast(b, 1, [&] { return -(b.grad() * floor_divide(u, v)); });
  });
}

Tensor floor_divide(const Operand& a, const Operand& b) {
  const Promoted x("floor_divide", a, b, DType::i64);
  return record("floor_divide", {x.a, x.b}, compute_binary(Binary::floor_divide, x), saving(), [](Backward& b) {
    add_broadcast(b, 0, [&] { return zero_gradient(b); });
    add_broadcast(b, 1, [&] { return zero_gradient(b); });
  });
}

Tensor atan2(const Operand& y, const Operand& x) {
  const Promoted point("atan2", y, x, DType::f32);
  const auto derivative = [](Backward& b, const Tensor& y, const Tensor& x) {
    const Tensor squared_radius = square(x) + square(y);
    const Tensor scaled = b.grad() / where(squared_radius == 0, 1, squared_radius);
    add_broadcast(b, 0, [&] { return scaled * x; });
    add_broadcast(b, 1, [&] { return -(scaled * y); });
  };
  return record("atan2", {point.a, point.b}, compute_binary(Binary::atan2, point), saving(point.a, point.b),
                derivative);
}

Tensor maximum(const Operand& a, const Operand& b) {
  return extremum("maximum", Binary::maximum, {"maximum", a, b, DType::i64});
}

Tensor minimum(const Operand& a, const Operand& b) {
  return extremum("minimum", Binary::minimum, {"minimum", a, b, DType::i64});
}

}  // namespace reel
