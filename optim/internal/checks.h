#pragma once

#include <reel/core/error.h>

#include <cmath>

namespace reel::optim {

inline void check_not_negative(const char* name, double value) {
  if (!(value >= 0) || std::isinf(value)) {
    throw Error("optimizer: {} must be finite and at least 0, not {}", name, value);
  }
}

}  // namespace reel::optim
