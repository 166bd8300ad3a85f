#pragma once

#include <hwy/targets.h>

namespace reel::kernels {

/// Reel's own choice of target, apart from that of any other user of Highway in the process.
const hwy::ChosenTarget& chosen_target();

/// The same, as one of the bits HWY_AVX2, HWY_NEON...
int64_t current_target();

}  // namespace reel::kernels

/// For a lambda that is a loop's body.
#define REEL_INLINE __attribute__((always_inline))

/// The version of a function, exported with HWY_EXPORT, for the instruction set in use.
#if (HWY_TARGETS & (HWY_TARGETS - 1)) == 0
#define REEL_DISPATCH(function) HWY_STATIC_DISPATCH(function)
#else
#define REEL_DISPATCH(function) (*HWY_DISPATCH_TABLE(function)[::reel::kernels::chosen_target().GetIndex()])
#endif
