#pragma once

#include <reel/core/internal/geometry.h>
#include <reel/ops/cpu/index.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/loss.h>

namespace reel {

/// Each row of `x` must have one target: a class, or the ignored index. `role` describes `x` in the error message.
inline void check_targets(const char* op, const char* role, const Tensor& x, int64_t classes, const Tensor& targets,
                          const CrossEntropyOptions& options) {
  check_floats(op, {x, options.weight});
  check_shape(op, "the class weights", options.weight, {classes});
  check_dtype(op, "the targets", targets, DType::i64);
  check_probability(op, "label_smoothing", options.label_smoothing);
  if (classes == 0 || sizes_between(x.shape(), 0, x.dim() - 1) != targets.shape()) {
    throw Error("{}: {} need targets [...], but got {} and {}; the classes go on the last axis", op, role, x.shape(),
                targets.shape());
  }
  if (const auto bad = kernels::first_out_of_range(targets, classes, options.ignore_index)) {
    throw Error("{}: class {} is out of range for {} classes", op, *bad, classes);
  }
}

inline void check_passes(const char* op, const Tensor& first, const Tensor& second, const ConsistencyOptions& options) {
  check_floats(op, {first, second});
  check_shape(op, "the second pass", second, first.shape());
  if (!(options.alpha >= 0)) throw Error("{}: alpha must be 0 or more, not {}", op, options.alpha);
}

}  // namespace reel
