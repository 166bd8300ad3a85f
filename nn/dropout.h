#pragma once

#include <reel/ops/dropout.h>

namespace reel::nn {

/// Acts only under a `Training` guard.
struct Dropout {
  explicit Dropout(double p = 0.5) : p(p) {}
  Tensor operator()(const Tensor& x) const { return dropout(x, p); }

  double p;
};

}  // namespace reel::nn
