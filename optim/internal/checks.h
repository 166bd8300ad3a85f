#pragma once

#include <reel/core/error.h>
#include <reel/core/gradients.h>
#include <reel/core/parameters.h>

#include <cmath>

namespace reel::optim {

inline void check_not_negative(const char* name, double value) {
  if (!(value >= 0) || std::isinf(value)) {
    throw Error("optimizer: {} must be finite and at least 0, not {}", name, value);
  }
}

inline void check_below_1(const char* name, double value) {
  if (!(value >= 0 && value < 1)) throw Error("optimizer: {} must be at least 0 and below 1, not {}", name, value);
}

/// Throws if the parameter's gradient passed dropout or BatchNorm under neither guard.
void check_guarded(const Gradients& gradients, const Parameter& p);

/// Whether the tape read something that may have been computed from the parameter with no tape.
bool may_be_cut_off(const Gradients& gradients, const Parameter& p);

}  // namespace reel::optim
