#include <reel/optim/internal/line_search.h>

#include <algorithm>
#include <cmath>
#include <optional>

namespace reel::optim {
namespace {

/// Where the cubic through two points and their slopes is least, kept from `least` to `most`. If it has no minimum,
/// the middle of that range.
double cubic_minimum(const LinePoint& a, const LinePoint& b, double least, double most) {
  const double bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.step - b.step);
  const double root = std::copysign(std::sqrt(bend * bend - a.slope * b.slope), b.step - a.step);
  const double step = b.step - (b.step - a.step) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root);
  return std::isfinite(step) ? std::clamp(step, least, most) : (least + most) / 2;
}

}  // namespace

LinePoint search_line(const std::function<LinePoint(double)>& evaluate, const LinePoint& start, double first_step,
                      double resolution) {
  constexpr double least_fall = 1e-4;  // of what the slope at the start promises
  constexpr double most_slope = 0.9;   // of the slope at the start
  constexpr int most_trials = 40;
  constexpr double margin = 0.1;  // of a bracket, at each end, where no trial goes
  constexpr double least_growth = 1.1;
  constexpr double most_growth = 10;
  constexpr double rounding = 1e-6;  // of a loss in f32

  // Once there is a `far` point, a good step lies between it and the best one. Until then the step grows.
  LinePoint best = start;
  std::optional<LinePoint> far;
  double step = first_step;
  for (int trial = 0; trial < most_trials; ++trial) {
    const LinePoint point = evaluate(step);
    const LinePoint earlier = best;
    const bool is_unchanged = point.loss >= best.loss && point.loss - best.loss <= rounding * std::abs(best.loss);
    if (!far && is_unchanged && point.slope < most_slope * start.slope) {  // too short a step to show in the loss
      step *= most_growth;
      continue;
    }
    if (point.loss > start.loss + least_fall * step * start.slope || point.loss >= best.loss) {
      far = point;
    } else {
      if (std::abs(point.slope) <= -most_slope * start.slope) return point;
      if (point.slope * (point.step - best.step) >= 0) far = best;  // it has passed a minimum
      best = point;
    }

    if (!far) {
      step = cubic_minimum(earlier, best, least_growth * step, most_growth * step);
      continue;
    }
    const auto [low, high] = std::minmax(best.step, far->step);
    if (high - low < resolution) break;
    step = cubic_minimum(best, *far, low + margin * (high - low), high - margin * (high - low));
  }
  return best;
}

}  // namespace reel::optim
