#include <reel/core/creation.h>
#include <reel/core/internal/access.h>
#include <reel/ops/cpu/flow.h>
#include <reel/ops/internal/gradcheck/audit.h>
#include <reel/ops/internal/gradcheck/trace.h>
#include <reel/ops/logic.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace reel::checking {
namespace {

/// The flow through one record's outputs, and how much of it fails to reach its inputs. Both are slopes of the
/// objective.
struct Leak {
  size_t record;
  TapeState::Note culprit;  ///< the op or, if it is cut, the first that read the detached value
  double flow;              ///< through its outputs
  double size;              ///< `flow`, less the flow into its inputs
  double tolerance;
  bool is_cut;           ///< an input that the tape takes for a constant has moved
  bool is_inconclusive;  ///< too little flowed through it to stand out from rounding

  bool is_real() const { return !(std::abs(size) <= tolerance); }
};

bool has_moved(const Tensor& below, const Tensor& above) {
  if (!below.defined() || detail::Access::is_same_view(below, above)) return false;
  return !all((below == above) | (isnan(below) & isnan(above))).item<bool>();
}

/// Inspects a backward pass, and measures each record's leak. The traces are of a step back, no step and a step ahead.
class Ledger {
 public:
  Ledger(const Trace& below, const Trace& centre, const Trace& above, double step, double rtol)
      : below_(below), centre_(centre), above_(above), unit_(2 * step * Objective::upstream_scale), rtol_(rtol) {}

  void operator()(Sweep& sweep, size_t record, detail::FunctionRef<void()> differentiate) {
    if (record >= centre_.ops.size()) return differentiate();  // a fused op's reference
    const TapeState& tape = sweep.tape();
    const std::set<size_t> inputs(tape.inputs_of(record).begin(), tape.inputs_of(record).end());

    // The flow through the outputs, and what the inputs have before this op adds to them.
    kernels::Flow out;
    for (size_t k = 0; k < tape.records[record].outputs.size; ++k) {
      const kernels::Flow part = flow_at(sweep, tape.records[record].outputs.first + k);
      out.change += part.change;
      out.change_squares += part.change_squares;
      out.bend += part.bend;
      out.value_squares += part.value_squares;
    }
    for (size_t node : inputs) {
      if (!flow_so_far_.contains(node)) flow_so_far_[node] = flow_at(sweep, node).change;
    }
    differentiate();

    // The flow that the op added to its inputs.
    const NoGrad no_grad;
    double in = 0;
    double input_squares = 0;
    for (size_t node : inputs) {
      const kernels::Flow total = flow_at(sweep, node);
      double& so_far = flow_so_far_[node];
      in += total.change - so_far;
      so_far = total.change;
      input_squares += total.value_squares + rounding_of_a_sum * rounding_of_a_sum * total.change_squares;
    }
    // A kink leaks no more than the outputs bend, and the bend shows an op's own rounding too.
    const double size = std::sqrt(out.change_squares);
    const double tolerance = rtol_ * size + out.bend + rounding * std::sqrt(out.value_squares + input_squares);
    const bool is_inconclusive = size <= least_clear_flow * rounding * std::sqrt(out.value_squares);
    Leak leak{.record = record,
              .culprit = tape.note_on(record),
              .flow = out.change / unit_,
              .size = (out.change - in) / unit_,
              .tolerance = tolerance / std::abs(unit_),
              .is_cut = false,
              .is_inconclusive = is_inconclusive};
    find_cut(leak, tape, [&](size_t node) { return sweep.is_needed(node); });
    leaks.push_back(std::move(leak));
  }

  /// For a pass that differentiated nothing: if the output moves all the same, its whole flow leaks.
  void close(const Pass& pass) {
    if (!leaks.empty() || detail::Access::origin(pass.outputs()).tape != pass.tape().id ||
        !pass.outputs().is_tracked()) {
      return;
    }
    const size_t node = detail::Access::origin(pass.outputs()).number;
    const Tensor upstream = Objective::upstream_scale * Objective::weights_for(pass.outputs());
    const kernels::Flow out = kernels::flow(upstream, below_.value(node), centre_.value(node), above_.value(node));
    const double tolerance = (out.bend + rounding * std::sqrt(out.value_squares)) / std::abs(unit_);
    Leak leak{.record = pass.tape().nodes[node].producer,
              .culprit = {},
              .flow = out.change / unit_,
              .size = out.change / unit_,
              .tolerance = tolerance,
              .is_cut = false,
              .is_inconclusive = false};
    find_cut(leak, pass.tape(), [](size_t) { return false; });
    if (leak.is_cut) leaks.push_back(std::move(leak));
  }

  std::vector<Leak> leaks;  ///< in backward's order

 private:
  static constexpr double rounding = 16 * DBL_EPSILON;  // of one op
  static constexpr double rounding_of_a_sum = 16;       // of the flow into an input so far, in units of `rounding`
  static constexpr double least_clear_flow = 1000;      // in units of `rounding`

  kernels::Flow flow_at(Sweep& sweep, size_t node) const {
    if (!centre_.value(node).defined() || !sweep.gradient(node).defined()) return {};
    return kernels::flow(sweep.gradient(node), below_.value(node), centre_.value(node), above_.value(node));
  }

  /// The first input of a record that has moved although the gradient does not go there.
  std::optional<size_t> cut_input(const TapeState& tape, size_t record,
                                  const std::function<bool(size_t)>& is_needed) const {
    for (size_t i = 0; size_t node : tape.inputs_of(record)) {
      if (!is_needed(node) && has_moved(below_.ops[record].inputs[i], above_.ops[record].inputs[i])) return i;
      ++i;
    }
    return std::nullopt;
  }

  /// Goes back from a cut input, through any ops that were recorded for the sake of other tensors, to the detach.
  void find_cut(Leak& leak, const TapeState& tape, const std::function<bool(size_t)>& is_needed) const {
    size_t record = leak.record;
    while (record != TapeState::none) {
      const std::optional<size_t> input = cut_input(tape, record, is_needed);
      if (!input) break;
      leak.is_cut = true;
      leak.culprit = centre_.ops[record].cuts[*input].value_or(tape.note_on(record));
      const size_t node = tape.inputs_of(record)[*input];
      record = node == TapeState::no_node ? TapeState::none : tape.nodes[node].producer;
    }
  }

  const Trace &below_, &centre_, &above_;
  double unit_;  // of flow
  double rtol_;
  std::unordered_map<size_t, double> flow_so_far_;  // the flow into each node
};

/// Each record's leak along a displacement. There are none if the function runs other ops on the two sides.
std::vector<Leak> leaks_along(const Objective& objective, Displacement& displacement, double step, double rtol,
                              Route route) {
  displacement.move_to(-step);
  const Trace below = trace_of(objective);
  displacement.move_to(step);
  const Trace above = trace_of(objective);
  displacement.move_to(0);
  Trace centre(objective, false);
  Pass pass(objective, centre.tracer());
  centre.finish(pass);
  if (!centre.is_like(below) || !centre.is_like(above)) return {};
  Ledger ledger(below, centre, above, step, rtol);
  pass.gradients(route, std::ref(ledger));
  ledger.close(pass);
  return std::move(ledger.leaks);
}

/// The leak that best explains `error`, or null. A kink leaks too, and so does a harmless detach, as of a maximum that
/// is subtracted and added again. So those count only where no smooth op accounts for a good part of the error.
const Leak* likeliest(const std::vector<Leak>& leaks, double error) {
  const auto broken = std::ranges::find_if(leaks, [](const Leak& leak) { return !std::isfinite(leak.size); });
  if (!std::isfinite(error)) return broken == leaks.end() ? nullptr : &*broken;
  const auto is_smooth_fault = [](const Leak& leak) {
    return !leak.is_cut && leak.is_real() && std::isfinite(leak.size);
  };
  std::map<std::string_view, double> totals;  // over the calls of an op, as at the steps of a loop
  for (const Leak& leak : leaks) {
    if (is_smooth_fault(leak)) totals[leak.culprit.op] += leak.size;
  }
  constexpr double good_part = 0.1;
  const Leak* best = nullptr;
  std::pair<double, double> best_score{};
  for (const Leak& leak : leaks) {
    if (!(std::abs(leak.size) > std::abs(error) / static_cast<double>(2 * leaks.size()))) continue;
    const double share = is_smooth_fault(leak) ? std::abs(totals[leak.culprit.op] / error) : 0;
    const std::pair score{share > good_part ? share : 0, -std::abs(leak.size - error)};
    if (best && score <= best_score) continue;
    best = &leak;
    best_score = score;
  }
  return best;
}

void name_culprit(GradcheckMismatch& mismatch, const Leak& leak) {
  mismatch.op = leak.culprit.op;
  mismatch.location = leak.culprit.site.location();
  mismatch.is_cut = leak.is_cut && std::isfinite(leak.size);
}

/// The leaks that are faults, by record. Those of cut ops count together, since a harmless detach leaks in two places
/// that cancel.
std::map<size_t, Leak> faults_among(const std::vector<Leak>& leaks) {
  std::map<size_t, Leak> faults;
  std::vector<Leak> cuts;
  double cut_total = 0;
  double cut_tolerance = 0;
  for (const Leak& leak : leaks) {
    if (!std::isfinite(leak.size + leak.tolerance)) continue;  // if that reaches a gradient, the search reports it
    if (!leak.is_cut && leak.is_real()) faults.emplace(leak.record, leak);
    if (!leak.is_cut) continue;
    cuts.push_back(leak);
    cut_total += leak.size;
    cut_tolerance += leak.tolerance;
  }
  const Leak* cut = std::abs(cut_total) > cut_tolerance ? likeliest(cuts, cut_total) : nullptr;
  if (cut) faults.emplace(TapeState::none, *cut);
  return faults;
}

constexpr double op_rtol_factor = 10;  // an op's relative tolerance, over an element's

}  // namespace

void blame(GradcheckMismatch& mismatch, const Objective& objective, size_t tensor, const Outcome& outcome,
           Route route) {
  Displacement displacement;
  displacement.add(slice(flatten(objective.tensors[tensor]), 0, outcome.worst, outcome.worst + 1),
                   ones({1}, DType::f64));
  const std::vector<Leak> leaks =
      leaks_along(objective, displacement, outcome.numeric.step, op_rtol_factor * GradcheckOptions().rtol, route);
  if (const Leak* leak = likeliest(leaks, outcome.numeric.slope - outcome.analytic)) {
    return name_culprit(mismatch, *leak);
  }

  // The output itself may come from a detached value.
  Trace trace(objective, false);
  const Pass pass(objective, trace.tracer());
  mismatch.is_cut = !pass.outputs().is_tracked();
  if (const auto cut = trace.cut_behind(pass.outputs())) {
    mismatch.op = cut->op;
    mismatch.location = cut->site.location();
  }
}

Audit audit(const Objective& objective, const GradcheckOptions& options, const std::vector<std::string>& unchecked) {
  Audit result;
  std::set<size_t> suspects;
  Generator generator(5);
  // A fault counts once two directions have shown it, since rounding or a kink may pass for one along a single
  // direction.
  for (int trial = 0; const double step : {options.eps / 100, options.eps / 10, options.eps / 30}) {
    Displacement displacement;
    for (const Tensor& x : objective.tensors) {
      displacement.add(x, random_direction(x.shape(), generator) * scales_of(x));
    }
    std::vector<Leak> leaks = leaks_along(objective, displacement, step, op_rtol_factor * options.rtol, Route::plain);
    std::erase_if(leaks, [&](const Leak& leak) { return std::ranges::count(unchecked, leak.culprit.op) > 0; });
    for (const Leak& leak : leaks) {
      if (trial == 0 && leak.is_inconclusive) result.inconclusive.insert(leak.record);
    }
    for (const auto& [record, leak] : faults_among(leaks)) {
      const bool is_new_suspect = suspects.insert(record).second;
      if (is_new_suspect) continue;
      result.fault = {.name = "",
                      .index = {},
                      .analytic = leak.flow - leak.size,
                      .numeric = leak.flow,
                      .count = 1,
                      .order = objective.order};
      name_culprit(*result.fault, leak);
      return result;
    }
    if (suspects.empty()) break;
    ++trial;
  }
  return result;
}

}  // namespace reel::checking
