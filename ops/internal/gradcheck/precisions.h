#pragma once

#include <reel/ops/gradcheck.h>
#include <reel/ops/internal/gradcheck/objective.h>

// Training in f32 or bf16 runs kernels that f64 never touches. These are called outside any Widening.
namespace reel::checking {

/// Compares the gradients in `precision` with those in f64. Rounding that builds up gradually is not a fault, however
/// large it gets: there has to be one op at which the error jumps.
std::optional<GradcheckMismatch> compare_with_f64(Objective objective, Precision precision);

}  // namespace reel::checking
