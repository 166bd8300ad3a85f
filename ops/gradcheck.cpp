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

#include <cmath>

namespace reel {
namespace {

Shape unravel(int64_t flat, const Shape& shape) {
  Shape index = shape;
  for (int64_t d = shape.size(); d-- > 0; flat /= shape[d]) index[d] = flat % shape[d];
  return index;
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

 private:
  /// Moves the elements from `begin` on along `direction`.
  std::pair<double, Judgement> judge(int64_t begin, const Tensor& direction) const {
    const auto part_of = [&](const Tensor& all) { return slice(all, 0, begin, begin + direction.numel()); };
    const Tensor part = part_of(x_), centre = clone(part);
    const auto at = [&](double step) {
      part.assign(centre + step * direction);
      return objective_.value().item<double>();
    };
    const auto analytic = sum(part_of(gradient_) * direction).item<double>();
    const Judgement judgement = judge_slope(at, analytic, direction.numel() == 1, options_);
    part.assign(centre);
    return {analytic, judgement};
  }

  void check_element(int64_t i) {
    const auto [analytic, judgement] = judge(i, ones({1}, x_.type()));
    kinks += judgement.verdict == Verdict::kink;
    if (judgement.verdict != Verdict::wrong) return;
    const double worst_error = std::abs(worst.analytic - worst.numeric);
    if (worst.count++ > 0 && (std::abs(analytic - judgement.numeric) <= worst_error || std::isnan(worst_error))) return;
    worst_element = i;
    worst.analytic = analytic;
    worst.numeric = judgement.numeric;
  }

  /// A kink does not settle it for a range: a fault could hide between the slopes of the two sides.
  void halve(int64_t begin, int64_t end) {
    if (worst.count > 0 || begin == end) return;
    if (end - begin == 1) return check_element(begin);
    const Tensor draws = rand({end - begin}, generator_, x_.type()), direction = where(draws < 0.5, draws - 1, draws);
    if (judge(begin, direction / norm(direction)).second.verdict == Verdict::right) return;
    halve(begin, (begin + end) / 2);
    halve((begin + end) / 2, end);
  }

  const Objective& objective_;
  Tensor x_, gradient_;
  const GradcheckOptions& options_;
  Generator generator_{4};
};

std::string obstacle(const Objective& objective, const std::vector<std::string>& names) {
  int64_t elements = 0;
  for (size_t k = 0; k < names.size(); ++k) {
    const Tensor& x = objective.inputs[k];
    if (x.dtype() == DType::f64) elements += x.numel();
    if (x.dtype() != DType::f32) continue;
    return fmt::format("{} is f32, too coarse for finite differences; use f64, as in {}", names[k],
                       "ParameterStore({.dtype = DType::f64}) or cast(x, DType::f64)");
  }
  const Tensor y = objective.value();
  if (y.dtype() != DType::f64) return fmt::format("the function returns {}, not f64", y.dtype());
  const auto first = y.item<double>();
  if (!std::isfinite(first)) return fmt::format("the function's value is {}", first);
  for (int call = 0; call < 2; ++call) {
    const auto again = objective.value().item<double>();
    if (again == first) continue;
    return fmt::format(
        "the function does not repeat: it gave {} and then {}. For dropout, put the Training guard around gradcheck",
        first, again);
  }
  return elements == 0 ? "there is no element to check" : "";
}

/// Checks the gradients that backward gives or, with `create_graph`, those that the next order starts from.
void check_order(const Objective& objective, const std::vector<std::string>& names, bool create_graph,
                 const GradcheckOptions& options, GradcheckReport& report) {
  const std::vector<Tensor> gradients = objective.gradients(create_graph);
  for (size_t k = 0; k < gradients.size(); ++k) {
    if (!gradients[k].defined()) continue;
    Search search(objective, k, gradients[k], options);
    if (objective.order == 1 && !create_graph) report.checked += gradients[k].numel(), report.kinks += search.kinks;
    if (search.worst.count == 0) continue;
    GradcheckMismatch& mismatch = report.mismatches.emplace_back(search.worst);
    mismatch.name = names[k];
    mismatch.index = unravel(search.worst_element, gradients[k].shape());
    mismatch.order = objective.order;
    blame(mismatch, objective, k, search.worst_element, options.eps, create_graph);
  }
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
  for (int order = 1; order <= options.order; ++order) {
    const Objective objective(function, inputs, order);
    if (report.ok()) check_order(objective, names, false, options, report);
    if (report.ok() && order < options.order) check_order(objective, names, true, options, report);
  }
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
    copies.push_back(clone(inputs[k]));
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
