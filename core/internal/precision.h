#pragma once

#include <reel/core/precision.h>

namespace reel {

/// The precision for the gradients of an op that runs now.
Precision backward_precision();

}  // namespace reel
