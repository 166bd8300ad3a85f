#include <reel/core/internal/op_call.h>
#include <reel/core/internal/view.h>
#include <reel/core/record.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/cpu/topk.h>
#include <reel/ops/index.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/rearrange.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>
#include <reel/ops/softmax.h>
#include <reel/ops/sort.h>

namespace reel {
namespace {

/// Returns `dim` resolved.
int64_t check_count(const char* op, const Tensor& x, int64_t k, int64_t dim) {
  dim = resolve_dim(op, dim, x.shape());
  if (k < 0 || k > x.shape()[dim]) {
    throw Error("{}: cannot take {} along dimension {} of shape {}", op, k, dim, x.shape());
  }
  return dim;
}

Tensor top_indices(const char* op, const Tensor& x, int64_t k, int64_t dim) {
  dim = check_count(op, x, k, dim);
  const Profiled profiled(op);
  return view::transposed(kernels::top_indices(view::transposed(x, dim, x.dim() - 1), k), dim, x.dim() - 1);
}

}  // namespace

Ranked sort(const Tensor& x, int64_t dim, bool descending) {
  const OpCall call(x);
  const Tensor indices = argsort(x, dim, descending);
  return {gather(x, dim, indices), indices};
}

Tensor argsort(const Tensor& x, int64_t dim, bool descending) {
  const OpCall call(x);
  const int64_t size = x.shape()[resolve_dim("sort", dim, x.shape())];
  if (descending) return top_indices("sort", x, size, dim);
  // Flipping both the input and the result keeps equal elements in their order.
  return flip(size - 1 - top_indices("sort", flip(detach(x), dim), size, dim), dim);
}

Ranked topk(const Tensor& x, int64_t k, int64_t dim, bool largest) {
  const OpCall call(x);
  check_count("topk", x, k, dim);
  const Tensor indices = largest ? top_indices("topk", x, k, dim) : slice(argsort(x, dim), dim, 0, k);
  return {gather(x, dim, indices), indices};
}

Ranked topk_log_softmax(const Tensor& x, int64_t k) {
  const OpCall call(x);
  constexpr auto op = "topk_log_softmax";
  check_floats(op, {x});
  check_count(op, x, k, -1);
  if (detail::is_recorded({x})) return topk(log_softmax(x, -1), k);  // backward needs all the probabilities
  const Profiled profiled(op);
  auto [values, indices] = kernels::top_log_softmax(x, k);
  detail::observe(op, {x}, {&values, 1});
  return {values, indices};
}

Tensor argmax(const Tensor& x, int64_t dim, bool keepdim) {
  const OpCall call(x);
  const Tensor indices = top_indices("argmax", x, 1, dim);
  return keepdim ? indices : squeeze(indices, dim);
}

Tensor argmin(const Tensor& x, int64_t dim, bool keepdim) {
  const OpCall call(x);
  const Tensor reversed = is_floating(x.dtype()) ? -detach(x) : -1 - x;  // the least i64 has no negative
  const Tensor indices = top_indices("argmin", reversed, 1, dim);
  return keepdim ? indices : squeeze(indices, dim);
}

}  // namespace reel
