#include <reel/core/creation.h>
#include <reel/core/internal/anomaly.h>
#include <reel/core/internal/setting.h>
#include <reel/ops/gradcheck.h>
#include <reel/ops/internal/blame.h>
#include <reel/ops/internal/differences.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

#include <cfloat>
#include <cmath>

namespace reel {
namespace {

Shape unravel(int64_t flat, const Shape& shape) {
  Shape index = shape;
  for (int64_t d = shape.size(); d-- > 0; flat /= shape[d]) index[d] = flat % shape[d];
  return index;
}

/// How far rounding these outputs can move a central difference.
double rounding_of(const Tensor& outputs, const GradcheckOptions& options) {
  return 2 * DBL_EPSILON * sum(abs(outputs)).item<double>() / options.eps;
}

/// Looks through one input for elements whose gradient is wrong.
class Search {
 public:
  Search(const Objective& objective, size_t input, const Tensor& gradient, const GradcheckOptions& options)
      : objective_(objective),
        x_(flatten(detach(objective.inputs[input]))),
        gradient_(flatten(gradient)),
        options_(options) {
    if (options.fast) {
      halve(0, x_.numel());
    } else {
      for (int64_t i = 0; i < x_.numel(); ++i) check_element(i);
    }
  }

  GradcheckMismatch worst;
  int64_t worst_element = 0, kinks = 0;
  bool is_drowned = false;  ///< an element fails by no more than rounding

 private:
  /// Moves the elements from `begin` on along `direction`. The outputs are subtracted before they are summed, so a
  /// large one that stays as it is does no harm.
  std::pair<double, Judgement> judge(int64_t begin, const Tensor& direction) {
    const auto part_of = [&](const Tensor& all) { return slice(all, 0, begin, begin + direction.numel()); };
    const Tensor part = part_of(x_), centre = clone(part);
    const auto at = [&](double step) {
      part.assign(centre + step * direction);
      const Tensor outputs = objective_.outputs();
      if (outputs.shape() != outputs_.shape()) return std::nan("");
      change_ = outputs - outputs_;
      return sum(weights_ * change_).item<double>();
    };
    const auto analytic = sum(part_of(gradient_) * direction).item<double>();
    const auto rounding = [&] {
      return rounding_of(outputs_.numel() == 1 ? outputs_ : where(change_ == 0, 0, outputs_), options_);
    };
    const Judgement judgement = judge_slope(at, rounding, analytic, direction.numel() == 1, options_);
    part.assign(centre);
    return {analytic, judgement};
  }

  void check_element(int64_t i) {
    const auto [analytic, judgement] = judge(i, ones({1}, x_.type()));
    kinks += judgement.verdict == Verdict::kink;
    is_drowned |= judgement.verdict == Verdict::drowned;
    if (judgement.verdict != Verdict::wrong) return;
    const double worst_error = std::abs(worst.analytic - worst.numeric);
    if (worst.count++ > 0 && (std::abs(analytic - judgement.numeric) <= worst_error || std::isnan(worst_error))) return;
    worst_element = i;
    worst.analytic = analytic;
    worst.numeric = judgement.numeric;
  }

  /// A kink does not settle it for a range: a fault could hide between the slopes of the two sides.
  void halve(int64_t begin, int64_t end) {
    if (worst.count > 0 || is_drowned || begin == end) return;
    if (end - begin == 1) return check_element(begin);
    const Tensor direction = random_direction({end - begin}, generator_);
    if (judge(begin, direction / norm(direction)).second.verdict == Verdict::right) return;
    halve(begin, (begin + end) / 2);
    halve((begin + end) / 2, end);
  }

  const Objective& objective_;
  Tensor x_, gradient_;
  const GradcheckOptions& options_;
  Tensor outputs_ = objective_.outputs(), weights_ = Objective::weights_for(outputs_);
  Tensor change_ = zeros_like(outputs_);  // at the latest step
  Generator generator_{4};
};

std::string too_large(const Tensor& outputs) {
  return fmt::format("the function reaches {:.3g}, so rounding hides its slopes; scale it down, or raise eps or atol",
                     max(abs(outputs)).item<double>());
}

std::string obstacle(const Objective& objective, const std::vector<std::string>& names) {
  int64_t elements = 0;
  for (size_t k = 0; k < names.size(); ++k) {
    const Tensor& x = objective.inputs[k];
    if (!holds_floats(x)) continue;
    elements += x.numel();
    if (x.dtype() == DType::f64) continue;
    return fmt::format("{} is f32, too coarse for finite differences; use f64, as in {}", names[k],
                       "ParameterStore({.dtype = DType::f64}) or cast(x, DType::f64)");
  }
  const Tensor y = objective.outputs();
  if (y.dtype() != DType::f64) return fmt::format("the function returns {}, not f64", y.dtype());
  if (!all(isfinite(y)).item<bool>()) return fmt::format("the function's value is {}", sum(y).item<double>());
  for (int call = 0; call < 2; ++call) {
    const Tensor again = objective.outputs();
    if (again.shape() == y.shape() && all(again == y).item<bool>()) continue;
    return "the function does not repeat. Put a Training guard around gradcheck, and draw any noise from "
           "*training_generator()";
  }
  return elements == 0 || y.numel() == 0 ? "there is no element to check" : "";
}

void check_order(const Objective& objective, const std::vector<std::string>& names, const GradcheckOptions& options,
                 GradcheckReport& report) {
  const std::vector<Tensor> plain = objective.gradients(Route::plain);
  bool is_drowned = false;
  for (Route route : {Route::plain, Route::accumulating, Route::recorded}) {
    if (!report.ok() || (route == Route::recorded && objective.order == options.order)) break;
    const std::vector<Tensor> gradients = route == Route::plain ? plain : objective.gradients(route);
    for (size_t k = 0; k < gradients.size(); ++k) {
      if (!gradients[k].defined()) continue;
      const Tensor is_same = abs(gradients[k] - plain[k]) <= options.atol + options.rtol * abs(plain[k]);
      if (route != Route::plain && all(is_same).item<bool>()) continue;
      const Search search(objective, k, gradients[k], options);
      if (objective.order == 1 && route == Route::plain)
        report.checked += plain[k].numel(), report.kinks += search.kinks;
      is_drowned |= search.is_drowned;
      if (search.worst.count == 0) continue;
      GradcheckMismatch& mismatch = report.mismatches.emplace_back(search.worst);
      mismatch.name = names[k];
      mismatch.index = unravel(search.worst_element, gradients[k].shape());
      mismatch.order = objective.order;
      blame(mismatch, objective, k, search.worst_element, options.eps, route);
    }
  }
  // A sum can be so large that no step moves it, and then a missing gradient would look right.
  const Tensor y = objective.outputs();
  double steepest = 1;
  for (const Tensor& gradient : plain)
    steepest = std::max(steepest, gradient.defined() ? norm(gradient).item<double>() : 0);
  is_drowned |= y.numel() == 1 && rounding_of(y, options) > std::max(1e-3 * steepest, options.atol);
  if (is_drowned && report.ok()) report.problem = too_large(y);
}

/// `inputs` are contiguous, and may be changed.
GradcheckReport check(const FunctionOfMany& function, const std::vector<std::string>& names,
                      const std::vector<Tensor>& inputs, const GradcheckOptions& options) {
  if (options.order < 1 || !(options.eps > 0)) {
    throw Error("gradcheck: order and eps must be positive, not {} and {}", options.order, options.eps);
  }
  const Setting quiet(detail::detecting_anomalies, false);  // a step may leave the function's domain
  GradcheckReport report;
  report.problem = obstacle({function, inputs, 1}, names);
  for (int order = 1; order <= options.order && report.ok(); ++order)
    check_order({function, inputs, order}, names, options, report);
  return report;
}

/// Gives tensors their values back, however the check ends.
class Restorer {
 public:
  explicit Restorer(const std::vector<Tensor>& tensors) {
    for (const Tensor& x : tensors) saved_.emplace_back(x, clone(x));
  }
  ~Restorer() {
    for (const auto& [x, values] : saved_) x.assign(values);
  }

 private:
  std::vector<std::pair<Tensor, Tensor>> saved_;
};

std::string cause_of(const GradcheckMismatch& m) {
  const std::string op = m.location.empty() ? m.op : fmt::format("{} at {}", m.op, m.location);
  if (m.op.empty()) {
    return m.is_cut ? "the output is a constant to the tape: it was detached, or computed outside the ops"
                    : "no op was found at fault: a hook may change the gradient, or the function may branch here";
  }
  if (!m.is_cut) return fmt::format("the {}derivative of {} is wrong", m.order > 1 ? "higher " : "", op);
  if (m.order > 1) {
    return fmt::format("the derivative of {} uses a value that the tape takes for a constant; pass it by saving(...)",
                       op);
  }
  return fmt::format("the gradient stops before {}: an input of it was detached, or computed outside the ops", op);
}

}  // namespace

GradcheckReport gradcheck(const std::function<Tensor()>& function, ParameterStore& params,
                          const GradcheckOptions& options) {
  const NoGrad no_grad;
  std::vector<std::string> names;
  std::vector<Tensor> weights;
  for (const Parameter& parameter : params.parameters()) {
    if (!parameter.value.is_tracked()) continue;
    names.push_back(parameter.name);
    weights.push_back(parameter.value);
  }
  const Restorer restorer(weights);
  if (options.weight_std > 0) {
    Generator generator(2);
    for (const Tensor& weight : weights) init::normal(0, options.weight_std)(weight, generator);
  }
  return check([&](const std::vector<Tensor>&) { return function(); }, names, weights, options);
}

GradcheckReport gradcheck(const FunctionOfMany& function, TensorList inputs, const GradcheckOptions& options) {
  const NoGrad no_grad;
  std::vector<std::string> names;
  std::vector<Tensor> copies;
  for (size_t k = 0; k < inputs.size(); ++k) {
    names.push_back(fmt::format("input {}", k));
    copies.push_back(inputs[k].defined() ? clone(inputs[k]) : Tensor());
  }
  return check(function, names, copies, options);
}

GradcheckReport gradcheck(const Function& function, const Tensor& input, const GradcheckOptions& options) {
  return gradcheck(FunctionOfMany([&](const std::vector<Tensor>& inputs) { return function(inputs[0]); }), {input},
                   options);
}

std::string to_string(const GradcheckReport& report) {
  if (!report.problem.empty()) return fmt::format("gradcheck could not run: {}", report.problem);
  if (report.ok()) {
    return fmt::format("gradcheck passed: {} elements{}", report.checked,
                       report.kinks > 0 ? fmt::format(", {} of them at a kink", report.kinks) : "");
  }
  std::string text = "gradcheck failed:", cause;
  for (const GradcheckMismatch& m : report.mismatches) {
    if (cause != cause_of(m)) text += "\n  " + (cause = cause_of(m));
    text += fmt::format("\n    {}{}: backward gives {:.9g}, finite differences {:.9g}", m.name, m.index, m.analytic,
                        m.numeric);
    if (m.order > 1) text += fmt::format(" at order {}", m.order);
    if (m.count > 1) text += fmt::format(" (the worst of {} wrong)", m.count);
  }
  return text;
}

}  // namespace reel
