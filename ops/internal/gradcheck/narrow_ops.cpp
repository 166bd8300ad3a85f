#include <reel/core/internal/widening.h>
#include <reel/ops/internal/gradcheck/narrow_ops.h>
#include <reel/ops/internal/gradcheck/trace.h>

#include <algorithm>

namespace reel::checking {

std::vector<std::string> ops_that_narrow(const Objective& objective) {
  detail::Widening& widening = *detail::Widening::current;
  std::set<std::string> names;
  Trace trace(objective, false);
  Pass pass(objective, trace.tracer());
  for (const Trace::Op& op : trace.ops) {
    if (op.has_narrowed) names.insert(op.name);
  }
  pass.gradients(Route::plain, [&](Sweep&, size_t record, detail::FunctionRef<void()> differentiate) {
    widening.take_narrow_reads();
    differentiate();
    if (widening.take_narrow_reads()) names.insert(trace.ops[record].name);
  });
  return {names.begin(), names.end()};
}

std::string op_that_refuses_f64(const Objective& objective) {
  Trace narrow(objective, false);
  try {
    Pass(objective, narrow.tracer()).gradients(Route::plain);
  } catch (const std::exception&) {
    return "";
  }
  const detail::Widening widening;
  Trace wide(objective, false);
  size_t differentiating = TapeState::none;
  try {
    Pass(objective, wide.tracer()).gradients(Route::plain, [&](Sweep&, size_t record, auto differentiate) {
      differentiating = record;
      differentiate();
    });
  } catch (const std::exception&) {
    // An op gets its name only when it is recorded. So one that threw in the forward pass is found in the f32 trace:
    // it is the first user's op past the point where the f64 trace stopped.
    for (size_t i = std::min(differentiating, wide.ops.size()); i < narrow.ops.size(); ++i) {
      if (narrow.ops[i].is_users) return narrow.ops[i].name;
    }
  }
  return "";
}

}  // namespace reel::checking
