#pragma once

#include <reel/ops/gradcheck.h>

namespace reel {

enum class Verdict { right, kink, wrong };

struct Judgement {
  Verdict verdict;
  double numeric;
};

/// Compares `analytic` with the slope of `f` at 0. Without `mind_kinks`, a kink is wrong too.
Judgement judge_slope(const std::function<double(double)>& f, double analytic, bool mind_kinks,
                      const GradcheckOptions& options);

}  // namespace reel
