#pragma once

#include <reel/core/parameters.h>

#include <cmath>

namespace reel::nn {

/// PyTorch's usual start: uniform within 1 / sqrt(size).
inline Initializer uniform_by_size(const char* layer, int64_t size) {
  if (size < 1) throw Error("{}: a size must be positive, not {}", layer, size);
  const double bound = 1 / std::sqrt(static_cast<double>(size));
  return init::uniform(-bound, bound);
}

}  // namespace reel::nn
