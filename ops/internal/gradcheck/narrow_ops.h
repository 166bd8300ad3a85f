#pragma once

#include <reel/ops/internal/gradcheck/objective.h>

// Users' ops that run only in f32, which is too coarse for finite differences.
namespace reel::checking {

/// Those that read their inputs as floats, forward or backward. It is called under a Widening.
std::vector<std::string> ops_that_narrow(const Objective& objective);

/// Of an objective that throws in f64: the op that does, or "" if it throws in f32 too, or no op of the user's does.
std::string op_that_refuses_f64(const Objective& objective);

}  // namespace reel::checking
