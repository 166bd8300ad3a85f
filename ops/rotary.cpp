#include <reel/core/internal/geometry.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/record.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/cpu/rotary.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/rearrange.h>
#include <reel/ops/rotary.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

namespace reel {
namespace {

Tensor reference_rotation(const Tensor& x, const Tensor& cosines, const Tensor& sines, bool is_interleaved) {
  const int64_t pairs = cosines.size(-1);
  const int64_t pair_dim = is_interleaved ? -1 : -2;
  Shape shape = resized(x.shape(), -1, x.size(-1) / (2 * pairs));
  shape.push_back(is_interleaved ? pairs : 2);
  shape.push_back(is_interleaved ? 2 : pairs);
  const Tensor by_pair = reshape(x, shape);
  const Tensor own = unsqueeze(unsqueeze(cosines, -2), pair_dim);
  const Tensor others = stack({-unsqueeze(sines, -2), unsqueeze(sines, -2)}, pair_dim);
  return reshape(by_pair * own + flip(by_pair, pair_dim) * others, x.shape());
}

}  // namespace

Tensor rotary_embedding(const Tensor& x, const Tensor& cosines, const Tensor& sines,
                        const RotaryEmbeddingOptions& options) {
  const OpCall call(x, cosines, sines);
  constexpr auto op = "rotary_embedding";
  check_floats(op, {x, cosines, sines});
  check_shape(op, "the sines", sines, cosines.shape());
  if (x.dim() == 0 || cosines.dim() == 0 || cosines.size(-1) == 0 || x.size(-1) % (2 * cosines.size(-1)) != 0) {
    throw Error("{}: shape {} cannot be cut into heads with the pairs of angles {}", op, x.shape(), cosines.shape());
  }
  const Shape angles = resized(x.shape(), -1, cosines.size(-1));
  check_broadcasts_to(op, cosines.shape(), angles);

  // The kernel repeats the angles' rows in turn, and gives the angles no gradient.
  const bool do_rows_repeat = sizes_between(angles, x.dim() - cosines.dim(), x.dim()) == cosines.shape();
  if (options.interleaved || !do_rows_repeat || x.numel() == 0 || cosines.is_tracked() || sines.is_tracked()) {
    return reference_rotation(x, cosines, sines, options.interleaved);
  }
  const Profiled profiled(op);
  return record(op, {x, cosines, sines}, kernels::rotate_halves(x, cosines, sines), saving(cosines, sines),
                [](Backward& b, const Tensor& cosines, const Tensor& sines) {
                  b.add(0, rotary_embedding(b.grad(), cosines, -sines));
                });
}

}  // namespace reel
