#pragma once

#include <reel/ops/internal/gradcheck/objective.h>

// Users' ops that run only in f32, which is too coarse for finite differences.
namespace reel::checking {

/// The names of the ops that read their inputs as f32, forward or backward. Call it under a Widening.
std::vector<std::string> ops_that_narrow(const Objective& objective);

/// For an objective that throws in f64, the name of the user's op that throws. It is "" if there is no such op, or if
/// the objective throws in f32 too.
std::string op_that_refuses_f64(const Objective& objective);

}  // namespace reel::checking
