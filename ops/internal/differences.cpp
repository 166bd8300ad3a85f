#include <reel/ops/internal/differences.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

namespace reel {

Judgement judge_slope(const std::function<double(double)>& f, double analytic, bool mind_kinks,
                      const GradcheckOptions& options) {
  const auto agrees = [&](double value, double numeric, double slack = 0) {
    return std::isfinite(numeric) &&
           std::abs(value - numeric) <= options.atol + options.rtol * std::abs(numeric) + slack;
  };
  const auto central = [&](double h) { return (f(h) - f(-h)) / (2 * h); };
  const double coarse = options.eps, fine = coarse / 16, numeric = central(coarse);
  // A kink or a sharp bend nearby spoils the longer step alone. A wrong gradient fails both.
  if (agrees(analytic, numeric) || agrees(analytic, central(fine))) return {Verdict::right, numeric};
  if (!mind_kinks) return {Verdict::wrong, numeric};

  // A side has a slope if two steps give the same one. The formula is exact for a parabola.
  const double centre = f(0), rounding = 16 * std::numeric_limits<double>::epsilon() * std::abs(centre) / fine;
  const auto one_sided = [&](double h) { return (4 * f(h / 2) - 3 * centre - f(h)) / h; };
  const auto side = [&](double sign) {
    const double slope = one_sided(sign * coarse);
    return agrees(one_sided(sign * fine), slope, rounding) ? std::optional(slope) : std::nullopt;
  };
  const std::optional<double> left = side(-1), right = side(1);
  if (left && right) {
    const bool is_bent = !agrees(*left, *right, rounding);
    const double nearest = std::clamp(analytic, std::min(*left, *right), std::max(*left, *right));
    return {is_bent && agrees(analytic, nearest) ? Verdict::kink : Verdict::wrong, numeric};
  }
  const double slope = left.value_or(right.value_or(numeric));
  return {agrees(analytic, slope) ? Verdict::kink : Verdict::wrong, slope};
}

}  // namespace reel
