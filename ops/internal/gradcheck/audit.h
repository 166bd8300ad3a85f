#pragma once

#include <reel/ops/gradcheck.h>
#include <reel/ops/internal/gradcheck/search.h>

#include <set>

// Checks each op on the tape without calling any by itself. Nudging the objective's tensors and tracing it again gives
// the true change of every value. A right derivative conserves gradient times change: that sum over an op's outputs is
// what the op adds to it over its inputs. What the ops leak adds up to the error of the whole gradient.
namespace reel::checking {

/// Fills in the op behind a mismatch, which is the worst element of an outcome.
void blame(GradcheckMismatch& mismatch, const Objective& objective, size_t tensor, const Outcome& outcome, Route route);

struct Audit {
  std::optional<GradcheckMismatch> fault;
  std::set<size_t> inconclusive;  ///< records that too little flowed through to tell, as where they saturate
};

/// Holds each op to the flow through it, so it finds a fault that barely shows in the whole gradient. It passes over
/// the `unchecked` ops.
Audit audit(const Objective& objective, const GradcheckOptions& options, const std::vector<std::string>& unchecked);

}  // namespace reel::checking
