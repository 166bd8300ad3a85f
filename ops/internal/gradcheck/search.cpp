#include <reel/core/creation.h>
#include <reel/core/internal/setting.h>
#include <reel/ops/internal/gradcheck/search.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>
#include <reel/ops/sort.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace reel::checking {
namespace {

/// Roughly the nanoseconds to spend on work that the verdict can do without, such as finding more mismatches.
constexpr double time_budget = 2e9;

/// A gradient with a smaller norm is too near the default `atol` for a pass to mean much.
constexpr double faintest_plain_gradient = 1e-6;

double number(const Tensor& x) { return x.item<double>(); }

double rounding_of(const Tensor& outputs) { return 2 * DBL_EPSILON * number(norm(outputs)); }

/// The steps to try, in order, for an element `x` of the given scale. A shorter step suits a bend or a kink nearby, and
/// a longer one has less rounding.
std::vector<double> steps_for(double x, double scale, double eps) {
  const double first = eps * scale;
  std::vector<double> steps{first, first / 16, first * 16, first / 256, first * 256, first / 4096};
  if (x != 0 && std::abs(x) < scale / 16) steps.insert(steps.end(), {eps * std::abs(x), eps * std::abs(x) / 16});
  if (scale < 1.0 / 16) steps.insert(steps.end(), {eps * 16, eps * 256});
  // Each is made a difference of two doubles near x, or the step taken would not be the one divided by.
  for (double& step : steps) step = std::max((std::abs(x) + step) - std::abs(x), 2 * DBL_EPSILON * std::abs(x));
  return steps;
}

}  // namespace

Search::Search(const Objective& objective, const Tensor& outputs, Tensors gradients, const GradcheckOptions& options,
               double cost)
    : objective_(objective),
      outputs_(outputs),
      weights_(Objective::weights_for(outputs)),
      gradients_(std::move(gradients)),
      scales_(gradients_.size()),
      options_(options),
      cost_(cost) {
  for (const Tensor& x : objective.tensors) values_.push_back(flatten(detach(x)));
  for (Tensor& gradient : gradients_) gradient = flatten(gradient);
}

std::map<size_t, Outcome> Search::run(std::vector<size_t> chosen, bool is_fast) {
  for (size_t k : chosen) outcomes_[k] = {};
  std::erase_if(chosen, [&](size_t k) { return values_[k].numel() == 0; });
  for (size_t k : chosen) scales_[k] = scales_of(values_[k]);
  if (is_fast) {
    std::vector<Stretch> wholes;
    wholes.reserve(chosen.size());
    for (size_t k : chosen) wholes.push_back(random_stretch(k, 0, values_[k].numel()));
    // The steepest first, and a NaN before them, so that tensors which are checked together are alike.
    std::ranges::sort(wholes, {}, [](const Stretch& s) { return std::isnan(s.size) ? -INFINITY : -s.size; });
    check_together(wholes);
  } else {
    for (size_t k : chosen) {
      for (int64_t i = 0; i < values_[k].numel(); ++i) check_element(k, i);
    }
  }
  for (size_t k : chosen) {
    const bool is_faint = number(norm(gradients_[k])) < faintest_plain_gradient;
    if (outcomes_[k].finding == Finding::right && is_faint && !has_seen_enough()) check_faint(k);
  }
  return outcomes_;
}

Search::Stretch Search::random_stretch(size_t tensor, int64_t begin, int64_t end) {
  const Tensor direction = random_direction({end - begin}, generator_) * slice(scales_[tensor], 0, begin, end);
  const Tensor terms = direction * slice(gradients_[tensor], 0, begin, end);
  const double unit = number(norm(direction)) / std::sqrt(end - begin);
  return {tensor, begin, direction, unit, number(sum(terms)), number(norm(terms))};
}

/// The line's tolerance is that of the strictest stretch. The outputs are subtracted before they are summed, so a large
/// output that does not move adds no rounding.
Line Search::line_along(std::span<const Stretch> stretches, Displacement& displacement) {
  Line line;
  line.at = [this, &displacement](double step) -> Change {
    ++evaluations_;
    displacement.move_to(step);
    const Tensor outputs = objective_.outputs();
    if (outputs.shape() != outputs_.shape()) return {std::nan(""), 0};
    const Tensor change = outputs - outputs_;
    return {number(sum(weights_ * change)),
            rounding_of(outputs_.numel() == 1 ? outputs_ : where(change == 0, 0, outputs_))};
  };
  line.atol = INFINITY;
  for (const Stretch& s : stretches) {
    displacement.add(slice(values_[s.tensor], 0, s.begin, s.begin + s.direction.numel()), s.direction);
    line.analytic += s.analytic;
    line.atol = std::min(line.atol, options_.atol * s.unit + options_.rtol * s.size);
  }
  return line;
}

/// Along a direction, many activations move, and some cross a kink. So the first step is the shortest that rounding
/// allows.
Judgement Search::judge(std::span<const Stretch> stretches) {
  Displacement displacement;
  const Line line = line_along(stretches, displacement);
  constexpr double rounding_margin = 4;
  const double shortest = options_.eps / 1000;
  const double longest = options_.eps * 100;
  const double step = std::clamp(rounding_margin * rounding_of(outputs_) / line.atol, shortest, longest);
  if (stretches.size() > 1) return judge_slope(line, {step, step / 8});
  return judge_slope(line, {step, step / 8, step * 8, step * 64, step / 64});
}

/// One line through many tensors passes them all. Where it does not, they are split.
void Search::check_together(std::span<const Stretch> stretches) {
  if (stretches.empty() || has_seen_enough()) return;
  // Between the slopes on one line: the least must stand out from the error of the greatest.
  constexpr double widest_ratio = 300;
  const double least = std::max(stretches.back().size, options_.atol * stretches.back().unit / options_.rtol);
  const bool are_alike = stretches.size() == 1 || stretches.front().size <= widest_ratio * least;
  if (are_alike && judge(stretches).verdict == Verdict::right) return;
  if (stretches.size() == 1) return narrow_down(stretches[0].tensor);
  check_together(stretches.first(stretches.size() / 2));
  check_together(stretches.subspan(stretches.size() / 2));
}

/// Looks for a wrong element. Most faults spoil them all, so it tries the steepest before it halves the tensor.
void Search::narrow_down(size_t tensor) {
  constexpr int64_t least_evaluations = 400;  // enough to reach one element of any tensor
  last_evaluation_ = evaluations_ + std::max(least_evaluations, static_cast<int64_t>(time_budget / cost_));
  const int64_t count = values_[tensor].numel();
  check_element(tensor, argmax(abs(gradients_[tensor]), 0).item<int64_t>());
  if (count == 1 || outcomes_[tensor].finding == Finding::wrong) return;
  outcomes_[tensor] = {};  // halving will come to that element again if it matters
  halve(tensor, 0, count / 2);
  halve(tensor, count / 2, count);
}

/// Bisects a range down to a wrong element. A range cannot pass as a kink: a fault could hide between the slopes of the
/// two sides.
void Search::halve(size_t tensor, int64_t begin, int64_t end) {
  Outcome& outcome = outcomes_[tensor];
  if (outcome.finding == Finding::right && evaluations_ > last_evaluation_) outcome.finding = Finding::unsettled;
  if (outcome.finding != Finding::right) return;
  if (end - begin == 1) return check_element(tensor, begin);
  const Stretch stretch = random_stretch(tensor, begin, end);
  if (judge({&stretch, 1}).verdict == Verdict::right) return;
  halve(tensor, begin, (begin + end) / 2);
  halve(tensor, (begin + end) / 2, end);
}

void Search::check_element(size_t tensor, int64_t position) {
  const auto element = [&](const Tensors& all) { return number(select(all[tensor], 0, position)); };
  const double analytic = element(gradients_);
  const Stretch one{tensor, position, ones({1}, DType::f64), 1, analytic, 0};
  Displacement displacement;
  Line line = line_along({&one, 1}, displacement);
  line.rtol = options_.rtol;
  const auto [verdict, numeric] =
      judge_slope_or_kink(line, steps_for(element(values_), element(scales_), options_.eps));

  Outcome& outcome = outcomes_[tensor];
  if (verdict == Verdict::kink) ++outcome.kinks;
  if (verdict == Verdict::unsettled && outcome.finding == Finding::right) outcome.finding = Finding::unsettled;
  if (verdict != Verdict::wrong) return;
  outcome.finding = Finding::wrong;
  ++outcome.count;

  // Keep the worst wrong element. A NaN is the worst of all.
  const double worst_error = std::abs(outcome.analytic - outcome.numeric.slope);
  if (outcome.count > 1 && (std::abs(analytic - numeric.slope) <= worst_error || std::isnan(worst_error))) return;
  outcome.worst = position;
  outcome.analytic = analytic;
  outcome.numeric = numeric;
}

/// A very small gradient passes `atol` even if it is wrong. So it is checked again, with a tolerance relative to its
/// own size, and with steps long enough to measure it.
void Search::check_faint(size_t tensor) {
  constexpr double coarse_rtol = 1e-3;
  const Stretch stretch = random_stretch(tensor, 0, values_[tensor].numel());
  Judgement judgement{};
  {
    Displacement displacement;
    Line line = line_along({&stretch, 1}, displacement);
    line.atol = coarse_rtol * stretch.size;
    std::vector<double> steps{options_.eps * 100, options_.eps * 10};
    // Very small elements may vanish in a sum, so they get a longer step too.
    if (stretch.unit < coarse_rtol) steps.push_back(options_.eps / stretch.unit);
    if (stretch.size == 0) std::ranges::reverse(steps);
    judgement = judge_slope(line, steps);
  }
  const auto [step, slope, noise] = judgement.numeric;
  Outcome& outcome = outcomes_[tensor];
  if (judgement.verdict == Verdict::right && stretch.size > 0) return;

  // If the differences show a real slope that backward misses, look for a wrong element under a stricter `atol`.
  constexpr double noise_margin = 20;
  constexpr double least_share_of_analytic = 0.01;
  const double default_atol = GradcheckOptions().atol;
  const bool has_real_slope =
      std::abs(slope) > noise_margin * noise && std::abs(slope) > least_share_of_analytic * std::abs(stretch.analytic);
  if (judgement.verdict == Verdict::wrong && has_real_slope && options_.atol <= default_atol) {
    const Setting stricter(options_.atol, coarse_rtol * std::abs(slope - stretch.analytic) / stretch.unit /
                                              std::sqrt(stretch.direction.numel()));
    narrow_down(tensor);
    if (outcome.finding == Finding::wrong) return;
  }

  // Otherwise the gradient counts as zero, provided that rounding could not hide one of ordinary size.
  constexpr double ordinary_gradient = 100 * faintest_plain_gradient;
  const double largest_slope = std::max(std::abs(slope) - noise, stretch.size) / stretch.unit;
  const bool is_zero =
      noise / stretch.unit <= ordinary_gradient && largest_slope <= std::max(options_.atol, faintest_plain_gradient);
  outcome.finding = is_zero ? Finding::zero : Finding::unsettled;
}

bool Search::has_seen_enough() const {
  const auto is_wrong = [](const auto& entry) { return entry.second.finding == Finding::wrong; };
  const auto wrong = static_cast<double>(std::ranges::count_if(outcomes_, is_wrong));
  constexpr double evaluations_to_blame = 40;  // as long as it takes to find the op behind one mismatch
  return wrong > 0 && (static_cast<double>(evaluations_) + wrong * evaluations_to_blame) * cost_ > time_budget;
}

}  // namespace reel::checking
