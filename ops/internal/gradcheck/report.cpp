#include <fmt/ranges.h>
#include <reel/ops/gradcheck.h>

namespace reel {
namespace {

std::string cause_of(const GradcheckMismatch& m) {
  const std::string op = m.location.empty() ? m.op : fmt::format("{} at {}", m.op, m.location);
  if (!m.precision.empty()) {
    return fmt::format("the gradient is right in f64, but {} parts from it at {}", m.precision, op);
  }
  if (m.op.empty()) {
    return m.is_cut ? "the output is a constant to the tape: it was detached, or computed outside the ops"
                    : "no op was found at fault: a hook may change the gradient, or the function may branch here";
  }
  if (!m.is_cut) return fmt::format("the {}derivative of {} is wrong", m.order > 1 ? "higher " : "", op);
  if (m.order > 1) {
    return fmt::format(
        "the derivative of {} uses a value that the tape takes for a constant; pass it by saving(...), and use it in "
        "ops",
        op);
  }
  return fmt::format("the gradient stops before {}: an input of it was detached, or computed outside the ops", op);
}

std::string values_of(const GradcheckMismatch& m) {
  const std::string place = m.name.empty() ? "along a random direction" : fmt::format("{}{}", m.name, m.index);
  if (!m.precision.empty()) {
    return fmt::format("{}: {} gives {:.9g}, f64 {:.9g}", place, m.precision, m.analytic, m.numeric);
  }
  std::string text = fmt::format("{}: backward gives {:.9g}, finite differences {:.9g}", place, m.analytic, m.numeric);
  if (m.order > 1) text += fmt::format(" at order {}", m.order);
  if (m.count > 1) text += fmt::format(" (the worst of {} wrong)", m.count);
  return text;
}

std::string verdict_of(const GradcheckReport& report) {
  if (report.ok()) {
    std::string text = fmt::format("gradcheck passed: {} elements", report.checked);
    if (report.kinks > 0) text += fmt::format(", {} of them at a kink", report.kinks);
    if (report.was_fast) text += ", along random directions";
    if (!report.precisions.empty()) text += fmt::format(", in f64 and {}", fmt::join(report.precisions, " and "));
    return text;
  }
  if (report.mismatches.empty()) return "gradcheck is incomplete, but found no fault in the other ops";
  std::string text = "gradcheck failed:";
  std::string cause;
  for (const GradcheckMismatch& mismatch : report.mismatches) {
    if (cause != cause_of(mismatch)) text += "\n  " + cause_of(mismatch);
    cause = cause_of(mismatch);
    text += "\n    " + values_of(mismatch);
  }
  return text;
}

}  // namespace

std::string to_string(const GradcheckReport& report) {
  if (!report.problem.empty()) return fmt::format("gradcheck could not run: {}", report.problem);
  std::string text = verdict_of(report);
  const auto list = [&](const char* heading, const std::vector<std::string>& names) {
    if (!names.empty()) text += fmt::format("\n  {}: {}", heading, fmt::join(names, ", "));
  };
  list("unchecked, since it runs only in f32", report.unchecked);
  list("the output does not depend on", report.unreached);
  list("the gradient is zero by both methods for", report.zero);
  return text;
}

}  // namespace reel
