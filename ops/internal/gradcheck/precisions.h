#pragma once

#include <reel/ops/gradcheck.h>
#include <reel/ops/internal/gradcheck/objective.h>

// Training in f32 or bf16 runs kernels that f64 never touches. These are called outside any Widening.
namespace reel::checking {

/// Holds the gradients in `precision` against those in f64. Rounding alone is no fault, however far it has spread:
/// there has to be one op at which the two part.
std::optional<GradcheckMismatch> compare_with_f64(Objective objective, Precision precision);

}  // namespace reel::checking
