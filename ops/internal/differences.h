#pragma once

#include <reel/ops/gradcheck.h>

namespace reel {

enum class Verdict {
  right,
  kink,
  drowned,  ///< off by no more than rounding explains
  wrong
};

struct Judgement {
  Verdict verdict;
  double numeric;
};

/// Compares `analytic` with the slope of `f` at 0, where it is 0. `rounding()` bounds the error of the central
/// difference just taken. Without `mind_kinks`, a kink is wrong too.
Judgement judge_slope(const std::function<double(double)>& f, const std::function<double()>& rounding, double analytic,
                      bool mind_kinks, const GradcheckOptions& options);

}  // namespace reel
