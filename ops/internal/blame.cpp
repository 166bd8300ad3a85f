// Finds the faulty op without calling any op by itself. Nudging one input element and tracing the function again gives
// the true rate of change of every value on the tape. A right derivative conserves gradient times rate: that sum over
// an op's outputs is what the op adds to it over its inputs. What the ops leak adds up to the mismatch.
#include <reel/core/internal/sweep.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/internal/blame.h>
#include <reel/ops/logic.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

namespace reel {
namespace {

using detail::Sweep;
using detail::TapeState;

/// Copies of the values of one evaluation, which later changes to its inputs leave alone.
struct Trace {
  std::vector<std::string_view> ops;
  std::map<size_t, Tensor> nodes;
  std::vector<std::vector<Tensor>> constants;  ///< each record's float inputs that are not tracked

  explicit Trace(const TapeState& tape) : constants(tape.records.size()) {
    const NoGrad no_grad;
    for (size_t record = 0; record < tape.records.size(); ++record) {
      ops.emplace_back(tape.records[record].name);
      const auto keep = [&](size_t node, const Tensor& x) {
        if (!holds_floats(x)) return;
        if (node == TapeState::no_node) return constants[record].push_back(clone(x));
        if (!nodes.contains(node)) nodes[node] = clone(x);
      };
      const TapeState::Note& note = tape.notes[record];
      for (size_t i = 0; i < note.inputs.size(); ++i) keep(tape.inputs_of(record)[i], note.inputs[i]);
      for (size_t k = 0; k < note.outputs.size(); ++k) keep(tape.records[record].outputs.first + k, note.outputs[k]);
    }
  }

  /// Whether the same ops ran, on the same shapes.
  bool is_like(const Trace& other) const {
    const auto alike = [](const auto& a, const auto& b) {
      return a.first == b.first && a.second.shape() == b.second.shape();
    };
    return ops == other.ops && std::ranges::equal(nodes, other.nodes, alike);
  }
};

Trace nudged_trace(const Objective& objective, const Tensor& x, int64_t element, double step) {
  const double centre = std::exchange(x.mutable_data<double>()[element], x.data<double>()[element] + step);
  Tape tape;
  TapeState::innermost->is_traced = true;
  objective.record(tape);
  Trace trace(*TapeState::innermost);
  x.mutable_data<double>()[element] = centre;
  return trace;
}

Tensor is_unchanged(const Tensor& a, const Tensor& b) { return (a == b) | (isnan(a) & isnan(b)); }

/// The sum of gradient times change.
double flow(const Tensor& gradient, const Tensor& before, const Tensor& after) {
  const NoGrad no_grad;
  return sum(gradient * where(is_unchanged(before, after), 0, after - before)).item<double>();
}

struct Leak {
  size_t record;
  double size;
  bool is_cut;   ///< an input that the tape takes for a constant has moved
  bool is_bent;  ///< the two sides disagree, as at a kink
};

class Audit {
 public:
  Audit(const Trace& below, const Trace& centre, const Trace& above, double unit)
      : sides_{&below, &above}, centre_(centre), unit_(unit) {}

  void operator()(Sweep& sweep, size_t record, FunctionRef<void()> differentiate) {
    if (record >= centre_.ops.size()) return differentiate();  // a fused op's reference
    const auto [first, size] = sweep.tape().records[record].outputs;
    const std::set<size_t> inputs(sweep.tape().inputs_of(record).begin(), sweep.tape().inputs_of(record).end());
    std::array<double, 2> leak{};
    const auto count = [&](size_t node, double sign) {
      if (!centre_.nodes.contains(node) || !sweep.gradient(node).defined()) return;
      const Tensor &g = sweep.gradient(node), &x = centre_.nodes.at(node);
      leak[0] += sign * flow(g, sides_[0]->nodes.at(node), x) / unit_;
      leak[1] += sign * flow(g, x, sides_[1]->nodes.at(node)) / unit_;
    };
    for (size_t node = first; node < first + size; ++node) count(node, 1);
    for (size_t node : inputs) count(node, 1);
    differentiate();
    for (size_t node : inputs) count(node, -1);
    const double mean = (leak[0] + leak[1]) / 2;
    leaks.push_back({record, mean, has_moving_constant(record), std::abs(leak[0] - leak[1]) > std::abs(mean)});
  }

  std::vector<Leak> leaks;  ///< in backward's order

 private:
  bool has_moving_constant(size_t record) const {
    const auto same = [](const Tensor& a, const Tensor& b) {
      return a.shape() == b.shape() && all(is_unchanged(a, b)).item<bool>();
    };
    return !std::ranges::equal(sides_[0]->constants[record], sides_[1]->constants[record], same);
  }

  std::array<const Trace*, 2> sides_;
  const Trace& centre_;
  double unit_;  // of flow
};

/// A kink leaks too, and so does a detach that does no harm, as of a maximum that is subtracted and added again. So
/// those count only where no smooth op accounts for a good part of the error.
const Leak* likeliest(const std::vector<Leak>& leaks, const Trace& trace, double error) {
  const auto broken = std::ranges::find_if(leaks, [](const Leak& leak) { return !std::isfinite(leak.size); });
  if (!std::isfinite(error)) return broken == leaks.end() ? nullptr : &*broken;
  std::map<std::string_view, double> totals;  // over the calls of an op, as at the steps of a loop
  for (const Leak& leak : leaks) {
    if (!leak.is_cut && !leak.is_bent && std::isfinite(leak.size)) totals[trace.ops[leak.record]] += leak.size;
  }
  const Leak* best = nullptr;
  std::pair<double, double> best_score{};
  for (const Leak& leak : leaks) {
    if (!(std::abs(leak.size) > std::abs(error) / static_cast<double>(2 * leaks.size()))) continue;
    const double share = leak.is_cut || leak.is_bent ? 0 : std::abs(totals[trace.ops[leak.record]] / error);
    const std::pair score{share > 0.1 ? share : 0, -std::abs(leak.size - error)};
    if (!best || score > best_score) best = &leak, best_score = score;
  }
  return best;
}

}  // namespace

void blame(GradcheckMismatch& mismatch, const Objective& objective, size_t input, int64_t element, double eps,
           Route route) {
  const Tensor& x = objective.inputs[input];
  const Trace below = nudged_trace(objective, x, element, -eps), above = nudged_trace(objective, x, element, eps);
  Tape own;
  TapeState& tape = *TapeState::innermost;
  tape.is_traced = true;
  const Objective::Recorded recorded = objective.record(own);
  mismatch.is_cut = !recorded.outputs.is_tracked();
  const Trace centre(tape);
  if (mismatch.is_cut || !centre.is_like(below) || !centre.is_like(above)) return;

  Audit audit(below, centre, above, eps * Objective::upstream_scale);
  objective.gradients(recorded, route, std::ref(audit));
  const Leak* leak = likeliest(audit.leaks, centre, mismatch.numeric - mismatch.analytic);
  if (!leak) return;
  const TapeState::Note note = tape.note_on(leak->record);
  mismatch.op = note.op;
  mismatch.location = note.site.location();
  mismatch.is_cut = leak->is_cut && std::isfinite(leak->size);
}

}  // namespace reel
