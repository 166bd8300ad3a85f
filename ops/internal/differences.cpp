#include <reel/ops/internal/differences.h>

#include <algorithm>
#include <cmath>
#include <optional>

namespace reel {

Judgement judge_slope(const std::function<double(double)>& f, const std::function<double()>& rounding, double analytic,
                      bool mind_kinks, const GradcheckOptions& options) {
  const auto agrees = [&](double value, double numeric, double extra = 0) {
    return std::isfinite(numeric) &&
           std::abs(value - numeric) <= options.atol + options.rtol * std::abs(numeric) + extra;
  };
  const auto central = [&](double h) { return (f(h) - f(-h)) / (2 * h); };
  const double coarse = options.eps, fine = coarse / 16, numeric = central(coarse);
  if (agrees(analytic, numeric)) return {Verdict::right, numeric};
  const double noise = rounding();
  // A kink or a sharp bend nearby spoils the longer step alone. A wrong gradient fails both.
  if (agrees(analytic, central(fine))) return {Verdict::right, numeric};
  if (agrees(analytic, numeric, noise)) {  // a longer step has less rounding
    return {agrees(analytic, central(16 * coarse)) ? Verdict::right : Verdict::drowned, numeric};
  }
  if (!mind_kinks) return {Verdict::wrong, numeric};

  // A side has a slope if two steps give the same one. The formula is exact for a parabola.
  const double slack = 8 * noise * coarse / fine;
  const auto one_sided = [&](double h) { return (4 * f(h / 2) - f(h)) / h; };
  const auto side = [&](double sign) {
    const double slope = one_sided(sign * coarse);
    return agrees(one_sided(sign * fine), slope, slack) ? std::optional(slope) : std::nullopt;
  };
  const std::optional<double> left = side(-1), right = side(1);
  if (left && right) {
    const bool is_bent = !agrees(*left, *right, slack);
    const double nearest = std::clamp(analytic, std::min(*left, *right), std::max(*left, *right));
    return {is_bent && agrees(analytic, nearest) ? Verdict::kink : Verdict::wrong, numeric};
  }
  const double slope = left.value_or(right.value_or(numeric));
  return {agrees(analytic, slope) ? Verdict::kink : Verdict::wrong, slope};
}

}  // namespace reel
