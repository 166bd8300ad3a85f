#include <reel/core/anomaly.h>
#include <reel/core/cpu/basic.h>
#include <reel/core/internal/anomaly.h>
#include <reel/core/internal/setting.h>
#include <reel/core/parameters.h>

#include <algorithm>

namespace reel {
namespace {

using kernels::Worst;

/// A derivative may make an infinity in one step and discard it in the next, so only its final results are checked.
thread_local bool is_in_derivative = false;

Worst worst_in(const Tensor& x) {
  return x.defined() && is_floating(x.dtype()) ? kernels::worst_element(x) : Worst::finite;
}

const char* describe(Worst worst) { return worst == Worst::nan ? "a NaN" : "an infinity"; }

std::string at(const detail::CallSite& site) {
  const std::string location = site.location();
  return location.empty() ? "" : " at " + location;
}

}  // namespace

DetectAnomaly::DetectAnomaly() : outer_(std::exchange(detail::detecting_anomalies, true)) {}

DetectAnomaly::~DetectAnomaly() { detail::detecting_anomalies = outer_; }

void detail::check_forward(const char* op, TensorList inputs, std::span<const Tensor> outputs) {
  if (is_in_derivative) return;
  Worst made = Worst::finite;
  Worst given = Worst::finite;
  for (const Tensor& y : outputs) made = std::max(made, y.defined() && encoding_of(y) ? Worst::finite : worst_in(y));
  if (made == Worst::finite) return;

  std::string input_shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) continue;
    const Worst worst = worst_in(encoding_of(inputs[i]) ? decoded(inputs[i]) : inputs[i]);
    given = std::max(given, worst);
    input_shapes += fmt::format("{}{}", input_shapes.empty() ? "" : ", ", inputs[i].shape());
    if (worst != Worst::finite) input_shapes += fmt::format(" with {}", describe(worst));
  }
  if (made == Worst::infinity && given != Worst::finite) return;  // it may only have passed one on, as from a mask
  throw Error("anomaly: {}{} {}; its inputs have shapes {}", op, at(CallSite::here()),
              given == Worst::nan ? "got a NaN from data or weights" : fmt::format("made {}", describe(made)),
              input_shapes);
}

void detail::check_backward(Sweep& sweep, size_t record, detail::FunctionRef<void()> differentiate) {
  {
    const Setting muted(is_in_derivative, true);
    differentiate();
  }
  const TapeState& tape = sweep.tape();
  for (size_t i = 0; size_t node : tape.inputs_of(record)) {
    const Worst worst = node == TapeState::no_node ? Worst::finite : worst_in(sweep.gradient(node));
    if (worst != Worst::finite) {
      const TapeState::Note note = tape.note_on(record);
      throw Error("anomaly: the derivative of {}{} made {}{}", note.op, at(note.site), describe(worst),
                  note.is_of_derivative ? " when it was differentiated again"
                                        : fmt::format(" for input {}, of shape {}", i, tape.nodes[node].shape));
    }
    ++i;
  }
}

}  // namespace reel
