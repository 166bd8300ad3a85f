#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/ops/cpu/gemm.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/derivatives.h>
#include <reel/ops/matmul.h>
#include <reel/ops/shape.h>

namespace reel {
namespace {

Tensor transposed(const Tensor& x) { return transpose(x, -2, -1); }

/// [..., n] -> [rows, n]
Tensor as_rows(const Tensor& x) { return x.dim() == 1 ? unsqueeze(x, 0) : flatten(x, 0, -2); }

Shape with_last(const Shape& shape, int64_t size) { return resized(shape, shape.size() - 1, size); }

/// The operands have the same leading dimensions.
Tensor product(const Tensor& left, const Tensor& right) {
  const Tensor y = kernels::gemm(left, right);
  return record("matmul", {left, right}, y, saving(left, right),
                [](Backward& b, const Tensor& left, const Tensor& right) {
                  if (b.needs(0)) add_product(b, 0, b.grad(), transposed(right));
                  if (b.needs(1)) add_product(b, 1, transposed(left), b.grad());
                });
}

Tensor with_batch(const Tensor& x, Shape batch) {
  batch.push_back(x.size(-2));
  batch.push_back(x.size(-1));
  return expand(x, batch);
}

}  // namespace

void add_product(Backward& b, size_t input, const Tensor& left, const Tensor& right) {
  if (!b.needs(input)) return;
  if (b.recording()) return b.add(input, reshape(product(left, right), b.shape(input)));
  const Destination to = b.destination(input);
  kernels::gemm(left, right, view::reshaped(to.tensor, with_last(left.shape(), right.size(-1))), to.accumulate);
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  check_floats("matmul", {a, b});
  if (a.dim() == 0 || b.dim() == 0) throw Error("matmul: a scalar is no matrix: {} x {}", a.shape(), b.shape());
  if (a.size(-1) != b.size(b.dim() == 1 ? 0 : -2))
    throw Error("matmul: inner sizes differ: {} x {}", a.shape(), b.shape());
  if (b.dim() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), -1);
  if (b.dim() == 2) return reshape(product(as_rows(a), b), with_last(a.shape(), b.size(1)));
  if (a.dim() == 1) return squeeze(matmul(unsqueeze(a, 0), b), -2);
  const Shape batch =
      broadcast_shapes("matmul", sizes_between(a.shape(), 0, a.dim() - 2), sizes_between(b.shape(), 0, b.dim() - 2));
  return product(with_batch(a, batch), with_batch(b, batch));
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  check_floats("linear", {x, weight, bias});
  if (x.dim() == 0 || weight.dim() != 2 || x.size(-1) != weight.size(1)) {
    throw Error("linear: an input [..., in] needs a weight [out, in], but got {} and {}", x.shape(), weight.shape());
  }
  check_shape("linear", "the bias", bias, {weight.size(0)});
  const Tensor rows = as_rows(x), y = empty({rows.size(0), weight.size(0)}, x.type());
  if (bias.defined()) kernels::copy(bias, y);
  kernels::gemm(rows, view::transposed(weight), y, bias.defined());
  const auto derivative = [](Backward& b, const Tensor& rows, const Tensor& weight) {
    const Tensor g = b.grad();
    add_product(b, 0, g, weight);
    add_product(b, 1, transposed(g), rows);
    add_broadcast(b, 2, [&] { return b.grad(); });
  };
  return reshape(record("linear", {rows, weight, bias}, y, saving(rows, weight), derivative),
                 with_last(x.shape(), weight.size(0)));
}

}  // namespace reel
