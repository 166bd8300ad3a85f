#pragma once

#include <reel/ops/gradcheck.h>
#include <reel/ops/internal/objective.h>

namespace reel {

/// Fills in the op behind a mismatch, which is at `element` of the objective's `input`.
void blame(GradcheckMismatch& mismatch, const Objective& objective, size_t input, int64_t element, double eps,
           Route route);

}  // namespace reel
