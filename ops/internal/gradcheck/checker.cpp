#include <reel/core/creation.h>
#include <reel/core/internal/access.h>
#include <reel/core/internal/widening.h>
#include <reel/core/internal/work.h>
#include <reel/ops/cpu/index.h>
#include <reel/ops/internal/gradcheck/audit.h>
#include <reel/ops/internal/gradcheck/checker.h>
#include <reel/ops/internal/gradcheck/narrow_ops.h>
#include <reel/ops/internal/gradcheck/precisions.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/reduce.h>

#include <algorithm>
#include <cfloat>

namespace reel::checking {
namespace {

/// In nanoseconds. Where checking each element would take longer, the default is the fast method.
constexpr double longest_check_of_each_element = 3e9;
constexpr int most_audits = 3;

/// Roughly in nanoseconds. It comes from counts and not from a clock, so that a check always takes the same course.
double cost_of(const detail::Work& before, const TapeState& tape) {
  constexpr double per_flop = 0.05;
  constexpr double per_byte = 0.3;
  constexpr double per_op = 500;
  constexpr double per_evaluation = 5000;
  return per_flop * static_cast<double>(detail::work.flops - before.flops) +
         per_byte * static_cast<double>(detail::work.bytes - before.bytes) +
         per_op * static_cast<double>(tape.records.size()) + per_evaluation;
}

bool is_same(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && all(detach(a) == detach(b)).item<bool>();
}

Tensors or_zeros(Tensors gradients, const Objective& objective) {
  for (size_t k = 0; k < gradients.size(); ++k) {
    if (!gradients[k].defined()) gradients[k] = zeros_like(objective.tensors[k]);
  }
  return gradients;
}

std::string why_unsettled(const std::string& name, const Tensor& outputs) {
  constexpr double large_output = 1e6;
  const auto size = max(abs(outputs)).item<double>();
  if (size > large_output) {
    return fmt::format("the function reaches {:.3g}, so rounding hides its slopes; scale it down, or raise eps or atol",
                       size);
  }
  return fmt::format(
      "finite differences by {} do not settle at any step: the function is chaotic here, or has rounding or jumps of "
      "its own",
      name);
}

}  // namespace

Checker::Checker(Objective objective, const GradcheckOptions& options)
    : objective_(std::move(objective)),
      options_(options),
      is_reached_(objective_.tensors.size()),
      kinks_(objective_.tensors.size()) {
  if (options.order < 1 || !(options.eps > 0)) {
    throw Error("gradcheck: order and eps must be positive, not {} and {}", options.order, options.eps);
  }
  orders_.resize(options.order, {std::vector(objective_.tensors.size(), Finding::unsettled)});
  for (const Tensor& x : objective_.tensors) report_.checked += x.numel();
}

bool Checker::check() {
  const auto is_f32 = [](const Tensor& x) { return x.dtype() == DType::f32; };
  bool runs_in_f32 = points_ == 0 && std::ranges::any_of(objective_.tensors, is_f32);
  try {
    if (runs_in_f32) objective_.outputs();  // first, so that anything that the model makes at its first call is f32
  } catch (const Error&) {
    runs_in_f32 = false;  // as with f64 inputs. Any other error comes again below
  }
  try {
    if (!check_in_f64()) return report_.problem.empty();
  } catch (const std::exception& error) {
    const std::string op = runs_in_f32 ? op_that_refuses_f64(objective_) : "";
    if (op.empty()) throw;
    report_.unchecked = {op};
    report_.problem = fmt::format("{} runs only in f32, and so is unchecked; in f64 it throws: {}", op, error.what());
    return false;
  }
  if (runs_in_f32 && report_.ok()) compare_precisions();

  const auto is_open = [&](const Progress& progress) {
    const bool needs_audit = points_ < most_audits && progress.inconclusive && !progress.inconclusive->empty();
    return needs_audit || std::ranges::any_of(progress.findings, [](Finding f) { return f != Finding::right; });
  };
  return report_.ok() && std::ranges::any_of(orders_, is_open);
}

/// Returns whether the function could be evaluated here.
bool Checker::check_in_f64() {
  detail::Widening widening;
  for (int order = 1; order <= options_.order && report_.mismatches.empty(); ++order) {
    Objective objective = objective_;
    objective.order = order;
    const Tensor outputs = objective.outputs();
    const std::string problem = order == 1 ? obstacle(outputs) : "";
    if (!problem.empty()) {
      if (obstacle_.empty()) obstacle_ = problem;
      return false;
    }
    if (order == 1) ++points_;
    check_order(objective, outputs, orders_[order - 1]);
    if (!report_.problem.empty()) return false;
  }
  return true;
}

std::string Checker::obstacle(const Tensor& outputs) const {
  if (!holds_floats(outputs)) return fmt::format("the function returns {}, not floats", outputs.dtype());
  if (report_.checked == 0 || outputs.numel() == 0) return "there is no element to check";
  if (!all(isfinite(outputs)).item<bool>()) {
    return fmt::format("the function's value is {}", sum(outputs).item<double>());
  }
  return "";
}

/// A gradient is undefined if backward never reached its tensor.
Tensors Checker::gradients_of(const Objective& objective, const Tensor& outputs, Route route) {
  const detail::Work before = detail::work;
  Pass pass(objective);
  cost_ = cost_of(before, pass.tape());
  // An op may round differently when it is recorded, so outputs that differ get a second try, unrecorded.
  const auto repeats_unrecorded = [&] {
    const NoGrad no_grad;
    return is_same(objective.outputs(), outputs);
  };
  if (pass.outputs().shape() != outputs.shape() || !(is_same(pass.outputs(), outputs) || repeats_unrecorded())) {
    report_.problem =
        "the function does not repeat. Put a Training guard around gradcheck, and draw any noise from "
        "*training_generator()";
  }
  return pass.gradients(route);
}

void Checker::check_order(const Objective& objective, const Tensor& outputs, Progress& progress) {
  // Run backward, and note the tensors that it reaches and the ops that run only in f32.
  Tensors plain = gradients_of(objective, outputs, Route::plain);
  if (!report_.problem.empty()) return;
  for (size_t k = 0; objective.order == 1 && k < plain.size(); ++k) {
    is_reached_[k] = is_reached_[k] || plain[k].defined();
  }
  plain = or_zeros(std::move(plain), objective);
  if (detail::Widening::current->take_narrow_reads() && objective.order == 1) {
    report_.unchecked = ops_that_narrow(objective);
  }
  if (!report_.unchecked.empty()) return audit_ops(objective, progress);  // nothing is smooth from end to end

  // Compare with finite differences, for the tensors that no earlier point has shown to be right.
  std::vector<size_t> open;
  for (size_t k = 0; k < plain.size(); ++k) {
    if (progress.findings[k] != Finding::right) open.push_back(k);
  }
  search(objective, outputs, plain, open, Route::plain, progress);

  // The other routes need a search only where they give other gradients.
  for (Route route : {Route::accumulating, Route::recorded}) {
    if (!report_.ok() || points_ > 1 || (route == Route::recorded && objective.order == options_.order)) break;
    const Tensors gradients = or_zeros(gradients_of(objective, outputs, route), objective);
    std::vector<size_t> differing;
    for (size_t k = 0; k < plain.size(); ++k) {
      if (!allclose(gradients[k], plain[k], options_.rtol, options_.atol)) differing.push_back(k);
    }
    if (!differing.empty()) search(objective, outputs, gradients, differing, route, progress);
  }
  if (report_.ok()) audit_ops(objective, progress);
}

void Checker::search(const Objective& objective, const Tensor& outputs, const Tensors& gradients,
                     const std::vector<size_t>& chosen, Route route, Progress& progress) {
  const bool is_slow = 2 * static_cast<double>(report_.checked) * cost_ > longest_check_of_each_element;
  const bool is_fast = options_.fast.is_stated ? options_.fast.value : is_slow;
  report_.was_fast |= is_fast;
  for (const auto& [k, outcome] : Search(objective, outputs, gradients, options_, cost_).run(chosen, is_fast)) {
    if (route == Route::plain) progress.findings[k] = std::max(progress.findings[k], outcome.finding);
    if (route == Route::plain && objective.order == 1) kinks_[k] = outcome.kinks;
    if (outcome.finding == Finding::unsettled) unsettled_ = why_unsettled(objective.names[k], outputs);
    if (outcome.finding != Finding::wrong) continue;
    const Shape index = kernels::unravel(tensor({outcome.worst}), gradients[k].shape()).to_vector<int64_t>();
    GradcheckMismatch mismatch{objective.names[k],    index,         outcome.analytic,
                               outcome.numeric.slope, outcome.count, objective.order};
    blame(mismatch, objective, k, outcome, route);
    report_.mismatches.push_back(std::move(mismatch));
  }
}

void Checker::audit_ops(const Objective& objective, Progress& progress) {
  const bool is_lenient = options_.atol > GradcheckOptions().atol;  // which says that small errors are to pass
  if (is_lenient || (progress.inconclusive && (progress.inconclusive->empty() || points_ > most_audits))) return;
  Audit found = audit(objective, options_, report_.unchecked);
  if (found.fault) report_.mismatches.push_back(*found.fault);
  if (progress.inconclusive) {
    std::erase_if(found.inconclusive, [&](size_t record) { return !progress.inconclusive->contains(record); });
  }
  progress.inconclusive = std::move(found.inconclusive);
}

void Checker::compare_precisions() {
  for (const Precision precision : {Precision::f32, Precision::bf16}) {
    if (!report_.ok() || (precision == Precision::bf16 && objective_.modes.precision != precision)) return;
    report_.precisions.emplace_back(precision == Precision::f32 ? "f32" : "bf16");
    if (const auto mismatch = compare_with_f64(objective_, precision)) report_.mismatches.push_back(*mismatch);
  }
}

GradcheckReport Checker::report() const {
  GradcheckReport report = report_;
  if (points_ == 0 && report.problem.empty()) report.problem = obstacle_;
  for (int64_t kinks : kinks_) report.kinks += kinks;
  if (!report.ok()) return report;
  for (const Progress& progress : orders_) {
    if (std::ranges::count(progress.findings, Finding::unsettled) > 0) report.problem = unsettled_;
  }
  for (size_t k = 0; k < is_reached_.size(); ++k) {
    if (orders_[0].findings[k] != Finding::zero) continue;
    std::vector<std::string>& list = is_reached_[k] ? report.zero : report.unreached;
    list.push_back(objective_.names[k]);
  }
  return report;
}

}  // namespace reel::checking
