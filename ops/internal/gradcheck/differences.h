#pragma once

#include <functional>
#include <vector>

namespace reel::checking {

/// The objective at some step along a line, less its value at 0.
struct Change {
  double value;
  double rounding;  ///< how much of that the rounding of its outputs could be
};

/// A line through the objective's tensors, and the slope that backward gives along it.
struct Line {
  std::function<Change(double step)> at;
  double analytic = 0;
  double atol = 0;
  double rtol = 0;
  double size = 0;  ///< the slope if its terms did not cancel; `rtol` applies to this where the slope is smaller

  bool agrees(double value, double numeric, double slack = 0) const;
};

/// A central difference.
struct Central {
  double step;
  double slope;
  double noise;  ///< from rounding
};

Central central_difference(const Line& line, double step);

enum class Verdict {
  right,
  kink,
  unsettled,  ///< the differences agree neither with backward nor with each other: rounding, or chaos
  wrong
};

struct Judgement {
  Verdict verdict;
  Central numeric;
};

/// Tries the steps in turn. Backward is right if one step agrees with it, and wrong if two steps agree with each other
/// but not with it. At a kink, a right gradient may be judged wrong.
Judgement judge_slope(const Line& line, const std::vector<double>& steps);

/// The same, but where central differences fail, it looks at the slope of each side.
Judgement judge_slope_or_kink(const Line& line, const std::vector<double>& steps);

}  // namespace reel::checking
