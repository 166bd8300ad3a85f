#include <reel/ops/internal/gradcheck/differences.h>

#include <algorithm>
#include <cmath>
#include <optional>

namespace reel::checking {
namespace {

/// Whether two differences are much nearer to each other than to `analytic`, by more than rounding can explain.
bool refute(const Central& a, const Central& b, double analytic) {
  constexpr double margin = 20;
  const double error = std::abs(analytic - a.slope);
  return margin * std::abs(a.slope - b.slope) < error && margin * std::min(a.noise, b.noise) < error;
}

/// The slope on one side, if two steps give the same one.
std::optional<double> side_slope(const Line& line, double step, double slack) {
  // The formula is exact for a parabola.
  const auto one_sided = [&](double h) { return (4 * line.at(h / 2).value - line.at(h).value) / h; };
  const double slope = one_sided(step);
  return line.agrees(one_sided(step / 16), slope, slack) ? std::optional(slope) : std::nullopt;
}

}  // namespace

bool Line::agrees(double value, double numeric, double slack) const {
  return std::isfinite(numeric) && std::abs(value - numeric) <= atol + rtol * std::max(std::abs(numeric), size) + slack;
}

Central central_difference(const Line& line, double step) {
  const Change above = line.at(step);
  const Change below = line.at(-step);
  return {step, (above.value - below.value) / (2 * step), std::max(above.rounding, below.rounding) / step};
}

Judgement judge_slope(const Line& line, const std::vector<double>& steps) {
  std::vector<Central> tried;
  for (double step : steps) {
    const Central central = central_difference(line, step);
    if (line.agrees(line.analytic, central.slope)) return {Verdict::right, central};
    if (!std::isfinite(line.analytic) && std::isfinite(central.slope)) return {Verdict::wrong, central};
    for (const Central& earlier : tried) {
      if (refute(earlier, central, line.analytic)) return {Verdict::wrong, earlier};
    }
    tried.push_back(central);
  }
  return {Verdict::unsettled, tried.front()};
}

Judgement judge_slope_or_kink(const Line& line, const std::vector<double>& steps) {
  const Judgement central = judge_slope(line, steps);
  if (central.verdict == Verdict::right || !std::isfinite(line.analytic)) return central;

  // Central differences did not confirm it, so measure the slope on each side.
  constexpr double one_sided_noise_factor = 128;  // the shorter one-sided difference's noise, over the central one's
  const auto [step, slope, noise] = central.numeric;
  const double slack = one_sided_noise_factor * noise;
  const std::optional<double> left = side_slope(line, -step, slack);
  const std::optional<double> right = side_slope(line, step, slack);
  if (!left && !right) return central;

  // It is a kink if the two sides differ and backward's slope lies between them.
  const double low = std::min(left.value_or(INFINITY), right.value_or(INFINITY));
  const double high = std::max(left.value_or(-INFINITY), right.value_or(-INFINITY));
  const double nearest = std::clamp(line.analytic, low, high);
  const bool is_smooth = left && right && line.agrees(low, high, slack);
  if (!is_smooth && line.agrees(line.analytic, nearest)) return {Verdict::kink, central.numeric};
  if (is_smooth && central.verdict == Verdict::wrong) return central;
  constexpr double least_clear_error = 1e-3;  // relative to the nearest slope
  const bool is_clear = !line.agrees(line.analytic, nearest, slack + least_clear_error * std::abs(nearest));
  return {is_clear ? Verdict::wrong : Verdict::unsettled, {step, left && right ? slope : nearest, noise}};
}

}  // namespace reel::checking
