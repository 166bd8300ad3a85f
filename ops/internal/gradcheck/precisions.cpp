#include <reel/core/creation.h>
#include <reel/core/internal/widening.h>
#include <reel/ops/cpu/index.h>
#include <reel/ops/index.h>
#include <reel/ops/internal/gradcheck/precisions.h>
#include <reel/ops/internal/gradcheck/trace.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>
#include <reel/ops/sort.h>

#include <algorithm>
#include <cmath>

namespace reel::checking {
namespace {

/// Errors are relative, in the 2-norm.
struct ErrorLimits {
  double whole;   ///< of a parameter's gradient
  double own;     ///< of what one op makes
  double growth;  ///< from what the op was given to what it makes
};

constexpr ErrorLimits f32_limits{.whole = 3e-3, .own = 1e-3, .growth = 30};

/// In bf16 some units of a relu change sides, which alone makes an error of about 6%.
constexpr ErrorLimits bf16_limits{.whole = 0.15, .own = 0.15, .growth = 5};

/// A result under this share of its inputs' size has lost its digits to cancellation or saturation.
constexpr double negligible = 1e-3;

double size_of(const Tensor& x) {
  return x.defined() ? norm(where(isfinite(x), cast(detach(x), DType::f64), 0)).item<double>() : 0;
}

/// Relative to `exact`, or to `least` if that is more. It is infinite where only `low` is not finite.
double error_of(const Tensor& low, const Tensor& exact, double least = 0) {
  if (!low.defined() || !exact.defined() || low.shape() != exact.shape()) return 0;
  const Tensor wide = cast(exact, DType::f64);
  const auto error = norm(where(isfinite(wide), cast(low, DType::f64) - wide, 0)).item<double>();
  if (std::isnan(error)) return INFINITY;
  if (error == 0) return 0;
  return error / std::max(size_of(wide), least);
}

double largest_size(const Tensors& tensors) {
  double largest = 0;
  for (const Tensor& x : tensors) largest = std::max(largest, size_of(x));
  return largest;
}

double worst_error(const Tensors& low, const Tensors& exact, double least = 0) {
  double worst = 0;
  for (size_t i = 0; i < std::min(low.size(), exact.size()); ++i) {
    worst = std::max(worst, error_of(low[i], exact[i], least));
  }
  return worst;
}

/// Every value and every gradient of one evaluation.
struct Recording {
  struct Step {
    Tensors given, made;  ///< the gradients of the record's outputs and, after it, of its inputs
  };

  explicit Recording(const Objective& objective) : trace(objective, false) {
    Pass pass(objective, trace.tracer());
    trace.finish(pass);
    for (size_t record = 0; record < trace.ops.size(); ++record) notes.push_back(pass.tape().note_on(record));
    steps.resize(notes.size());
    pass.gradients(Route::plain, [&](Sweep& sweep, size_t record, detail::FunctionRef<void()> differentiate) {
      const TapeState& tape = sweep.tape();
      const auto [first, size] = tape.records[record].outputs;
      for (size_t node = first; node < first + size; ++node) steps[record].given.push_back(copy_of(sweep, node, true));
      differentiate();
      for (size_t node : tape.inputs_of(record)) {
        const bool is_tracked = node != TapeState::no_node;
        steps[record].made.push_back(is_tracked ? copy_of(sweep, node, tape.nodes[node].first_use == record)
                                                : Tensor());
      }
    });
  }

  /// A gradient that is not yet whole is only sampled, since a weight's would be copied at each time step.
  static Tensor copy_of(Sweep& sweep, size_t node, bool is_whole) {
    constexpr int64_t sample_size = 1 << 14;
    if (!sweep.gradient(node).defined()) return {};
    const Tensor all = flatten(sweep.gradient(node));
    return clone(is_whole ? all : slice(all, 0, 0, all.numel(), (all.numel() / sample_size) | 1));
  }

  Trace trace;
  std::vector<TapeState::Note> notes;
  std::vector<Step> steps;
};

/// The first op, forward and then backward, that makes a large error out of small ones.
std::optional<TapeState::Note> first_diverging_op(const Objective& objective, const ErrorLimits& limits) {
  const Recording low(objective);
  const Recording exact = [&] {
    const detail::Widening widening;
    return Recording(objective);
  }();
  const auto have_same_name = [](const Trace::Op& a, const Trace::Op& b) { return std::string_view(a.name) == b.name; };
  if (!std::ranges::equal(low.trace.ops, exact.trace.ops, have_same_name)) return std::nullopt;
  const auto diverges = [&](double given, double made) { return made > limits.own && made > limits.growth * given; };

  std::vector<double> forward_errors;
  for (size_t i = 0; i < low.notes.size(); ++i) {
    const Trace::Op& a = low.trace.ops[i];
    const Trace::Op& b = exact.trace.ops[i];
    const double given = worst_error(a.inputs, b.inputs);
    const double made = worst_error(a.outputs, b.outputs, negligible * largest_size(b.inputs));
    if (diverges(given, made)) return low.notes[i];
    forward_errors.push_back(std::max(given, made));
  }
  for (size_t remaining = low.notes.size(); remaining > 0; --remaining) {
    const size_t i = remaining - 1;
    const Recording::Step& a = low.steps[i];
    const Recording::Step& b = exact.steps[i];
    const double given = std::max(forward_errors[i], worst_error(a.given, b.given));
    if (diverges(given, worst_error(a.made, b.made, negligible * largest_size(b.given)))) return low.notes[i];
  }
  return std::nullopt;
}

std::optional<GradcheckMismatch> compare_once(const Objective& objective) {
  bool has_bf16 = false;
  const Tensors low = [&] {
    Pass pass(objective);
    has_bf16 = std::ranges::count(pass.tape().records, Precision::bf16, &TapeState::Record::precision) > 0;
    return pass.gradients(Route::plain);
  }();
  const Tensors exact = [&] {
    const detail::Widening widening;
    return Pass(objective).gradients(Route::plain);
  }();

  // The worst gradient is a fault only if it is over the limit, and one op accounts for that.
  const ErrorLimits& limits = has_bf16 ? bf16_limits : f32_limits;
  const double least = negligible * largest_size(exact);
  std::vector<double> errors(low.size());
  std::ranges::transform(low, exact, errors.begin(),
                         [&](const Tensor& a, const Tensor& b) { return error_of(a, b, least); });
  const size_t k = std::ranges::max_element(errors) - errors.begin();
  const std::optional<TapeState::Note> op =
      errors[k] > limits.whole ? first_diverging_op(objective, limits) : std::nullopt;
  if (!op) return std::nullopt;

  // Report its worst element.
  const Tensor ours = flatten(cast(low[k], DType::f64));
  const Tensor worst = argmax(abs(ours - flatten(exact[k])), 0, true);
  return GradcheckMismatch{.name = objective.names[k],
                           .index = kernels::unravel(worst, low[k].shape()).to_vector<int64_t>(),
                           .analytic = index_select(ours, 0, worst).item<double>(),
                           .numeric = index_select(flatten(exact[k]), 0, worst).item<double>(),
                           .count = 1,
                           .op = op->op,
                           .location = op->site.location(),
                           .precision = has_bf16 ? "bf16" : "f32"};
}

}  // namespace

std::optional<GradcheckMismatch> compare_with_f64(Objective objective, Precision precision) {
  objective.modes.precision = precision;
  std::optional<GradcheckMismatch> mismatch = compare_once(objective);
  // Rounding can put one unit on the other side of a kink. A fault shows at other values too.
  constexpr int confirmations = 2;
  constexpr double largest_shrink = 0.1;  // the share by which an element may shrink for a confirmation
  Generator generator(6);
  for (int repeat = 0; mismatch && repeat < confirmations; ++repeat) {
    std::vector<detail::OldValue> values;
    for (const Tensor& x : objective.tensors) {
      values.emplace_back(x);
      x.assign(detach(x) * (1 - largest_shrink * rand_like(x, generator)));
    }
    const std::optional<GradcheckMismatch> again = compare_once(objective);
    for (const detail::OldValue& old : values) old.undo();
    if (!again || again->op != mismatch->op) return std::nullopt;
  }
  return mismatch;
}

}  // namespace reel::checking
