#pragma once

#include <reel/ops/gradcheck.h>
#include <reel/ops/internal/gradcheck/search.h>

#include <set>

// Checks each op on the tape without calling any op by itself. Nudging the objective's tensors and tracing it again
// gives the true change of every value. A value's "flow" is the sum of its gradient times that change. A correct
// derivative conserves flow: the op adds as much to its inputs as its outputs have. The difference is the op's "leak",
// and the leaks add up to the error of the whole gradient.
namespace reel::checking {

/// Fills in the op behind a mismatch, which is the worst element of an outcome.
void blame(GradcheckMismatch& mismatch, const Objective& objective, size_t tensor, const Outcome& outcome, Route route);

struct Audit {
  std::optional<GradcheckMismatch> fault;
  std::set<size_t> inconclusive;  ///< records with too little flow to judge, as where they saturate
};

/// Judges each op relative to its own flow, and so finds a fault that barely shows in the whole gradient. It skips the
/// `unchecked` ops.
Audit audit(const Objective& objective, const GradcheckOptions& options, const std::vector<std::string>& unchecked);

}  // namespace reel::checking
