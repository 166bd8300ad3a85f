#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/internal/precision.h>
#include <reel/core/internal/registration.h>
#include <reel/core/internal/sweep.h>
#include <reel/core/internal/view.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/cpu/gemm.h>
#include <reel/ops/dropout.h>
#include <reel/ops/internal/batches.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/derivatives.h>
#include <reel/ops/matmul.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

#include <algorithm>

namespace reel {
namespace {

using detail::has_adapter;

/// [..., n] -> [rows, n]
Tensor as_rows(const Tensor& x) {
  if (x.dim() == 2) return x;
  return x.dim() == 1 ? unsqueeze(x, 0) : flatten(x, 0, -2);
}

Shape with_last(const Shape& shape, int64_t size) { return resized(shape, shape.size() - 1, size); }

/// Each factor of a product is read for the other's gradient alone, so that by a frozen weight keeps no input.
const Tensor& kept_for(const Tensor& other, const Tensor& factor) {
  static const Tensor nothing;
  return other.is_tracked() ? factor : nothing;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

/// In a derivative that nothing records, a bare view will do.
Tensor transposed_in(const Backward& b, const Tensor& x) { return b.recording() ? transposed(x) : view::transposed(x); }

/// The operands have the same leading dimensions.
Tensor product(const Tensor& left, const Tensor& right) {
  const Profiled profiled("matmul");
  return record("matmul", {left, right}, kernels::gemm(left, right),
                saving(kept_for(right, left), kept_for(left, right)),
                [](Backward& b, const Tensor& left, const Tensor& right) {
                  const Tensor g = b.grad();
                  if (b.needs(0)) add_product(b, 0, g, transposed_in(b, right));
                  if (b.needs(1)) add_product(b, 1, transposed_in(b, left), g);
                });
}

/// Joins [..., k, n] along k.
Tensor joined(const std::vector<Tensor>& parts) {
  if (parts.size() == 1) return parts[0];
  const int64_t dim = parts[0].dim() - 2;
  int64_t size = 0;
  for (const Tensor& part : parts) size += part.shape()[dim];
  Tensor all = empty(resized(parts[0].shape(), dim, size), parts[0].type());
  kernels::concatenate(parts, dim, all);
  return all;
}

/// The sum of lefts[i]^T @ rights[i], as one product.
void sum_products(const std::vector<Tensor>& lefts, const std::vector<Tensor>& rights, const Destination& to) {
  kernels::gemm(view::transposed(joined(lefts)), joined(rights), to.tensor, to.accumulate);
}

/// y = x weight^T + bias + hidden up^T. Both are undefined without an adapter.
struct AdapterFactors {
  Tensor hidden, up;
};

AdapterFactors adapter_factors(const Tensor& rows, const Tensor& weight) {
  const detail::Adaptation& adapter = *detail::Access::storage(weight).registration->adaptation;
  const std::optional<detail::WeightBlock> block = detail::WeightBlock::of(weight);
  if (!block || block->is_transposed) detail::refuse_adapted("linear", weight);
  const auto part = [](const Tensor& x, int64_t dim, int64_t first, int64_t count) {
    return count == x.size(dim) ? x : slice(x, dim, first, first + count);
  };
  const PrecisionGuard guard(backward_precision());
  const Tensor kept = adapter.dropout > 0 ? dropout(rows, adapter.dropout) : rows;
  return {adapter.scale * linear(kept, part(adapter.down, 1, block->first_input, block->inputs)),
          part(adapter.up, 0, block->first_output, block->outputs)};
}

void add_linear_gradients(Backward& b, const Tensor& rows, const Tensor& weight) {
  const Tensor g = b.grad();
  add_product(b, 0, g, weight);
  if (b.needs(1)) add_product(b, 1, transposed_in(b, g), rows);
  add_broadcast(b, 2, [&] { return b.grad(); });
}

void add_adapted_gradients(Backward& b, const Tensor& rows, const Tensor& weight, const Tensor& hidden,
                           const Tensor& up) {
  add_linear_gradients(b, rows, weight);
  add_product(b, 3, b.grad(), up);
  add_product(b, 4, transposed_in(b, b.grad()), hidden);
}

}  // namespace

void add_product(Backward& b, size_t input, const Tensor& left, const Tensor& right) {
  if (!b.needs(input)) return;
  if (b.recording()) return b.add(input, product(left, right));
  // A product with a small inner size k does little work for each pass over its result, so it is put off and joined
  // with others. That is not done if `right` is a weight, which is packed already.
  constexpr int64_t largest_cached_result = 1 << 17;  // elements; a pass costs more once the result outgrows the cache
  constexpr int64_t least_inner_in_cache = 32;
  constexpr int64_t least_inner_beyond_cache = 128;
  const int64_t m = left.size(-2);
  const int64_t k = left.size(-1);
  const int64_t n = right.size(-1);
  const int64_t least_inner = m * n > largest_cached_result ? least_inner_beyond_cache : least_inner_in_cache;
  if (k < std::min({m, n, least_inner}) && !detail::Access::is_weight(right)) {
    return detail::Sweep::defer_product(b, input, view::transposed(left), right, sum_products);
  }
  const Destination to = b.destination(input);
  kernels::gemm(left, right, to.tensor, to.accumulate);
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  const OpCall call(a, b);
  check_floats("matmul", {a, b});
  if (a.dim() == 0 || b.dim() == 0) throw Error("matmul: a scalar is no matrix: {} x {}", a.shape(), b.shape());
  if (a.size(-1) != b.size(b.dim() == 1 ? 0 : -2)) {
    throw Error("matmul: inner sizes differ: {} x {}", a.shape(), b.shape());
  }
  if (b.dim() == 2 && has_adapter(b)) return linear(a, transposed(b));
  for (const Tensor* factor : {&a, &b}) {
    if (has_adapter(*factor)) detail::refuse_adapted("matmul", *factor);
  }
  if (a.dim() == 2 && b.dim() == 2) return product(a, b);
  if (b.dim() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), -1);
  if (b.dim() == 2) return reshape(product(as_rows(a), b), with_last(a.shape(), b.size(1)));
  if (a.dim() == 1) return squeeze(matmul(unsqueeze(a, 0), b), -2);
  const Shape batch = broadcast_shapes("matmul", batch_of(a), batch_of(b));
  return product(with_batch(a, batch), with_batch(b, batch));
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const OpCall call(x, weight, bias);
  check_linear("linear", x, weight, bias);
  const Tensor rows = as_rows(x);
  const auto [hidden, up] = has_adapter(weight) ? adapter_factors(rows, weight) : AdapterFactors();
  const Profiled profiled("linear");
  const Tensor y = kernels::gemm(rows, view::transposed(weight), bias);
  if (up.defined()) {
    const PrecisionGuard guard(backward_precision());  // an adapter is too thin to gain from int8
    kernels::gemm(hidden, view::transposed(up), y, true);
  }
  Tensor result =
      up.defined() ? record("linear", {rows, weight, bias, hidden, up}, y,
                            saving(kept_for(weight, rows), kept_for(rows, weight), hidden, up), add_adapted_gradients)
                   : record("linear", {rows, weight, bias}, y, saving(kept_for(weight, rows), kept_for(rows, weight)),
                            add_linear_gradients);
  return x.dim() == 2 ? std::move(result) : reshape(result, with_last(x.shape(), weight.size(0)));
}

}  // namespace reel
