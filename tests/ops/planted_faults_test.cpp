// gradcheck on whole models, as they are and with a fault planted in one op. The suite runs a small sample.
//
// At real sizes, with its counts:  reel-tests "[real sizes]"
#include <reel/core/internal/sweep.h>
#include <reel/core/internal/widening.h>

#include "architectures.h"
#include "testing.h"

namespace {

using detail::TapeState;

enum class Fault { sign, factor, detached, swapped };
constexpr std::array fault_names{"the sign", "a factor of 1.05", "a detached input", "two gradients swapped"};

/// The places, in the tape's list of inputs, of those of a record that have a gradient.
std::vector<size_t> tracked_inputs(const TapeState& tape, size_t record) {
  std::vector<size_t> places;
  const auto [first, size] = tape.records[record].inputs;
  for (size_t place = first; place < first + size; ++place) {
    if (tape.inputs[place] != TapeState::no_node) places.push_back(place);
  }
  return places;
}

/// Two of them that have one shape.
std::vector<size_t> twin_inputs(const TapeState& tape, size_t record) {
  for (size_t a : tracked_inputs(tape, record)) {
    for (size_t b : tracked_inputs(tape, record)) {
      const size_t first = tape.inputs[a], second = tape.inputs[b];
      if (first < second && tape.nodes[first].shape == tape.nodes[second].shape) return {a, b};
    }
  }
  return {};
}

/// A fault in one record, chosen at random among those that can have it.
class Plant {
 public:
  Plant(Fault fault, uint64_t seed) : fault_(fault), draw_(Generator(seed)()) {}

  /// Spoils the tape that is recording, if there is one. Returns whether any record can have this fault.
  bool spoil() {
    TapeState* tape = TapeState::recording();
    if (!tape) return true;
    std::vector<size_t> records;
    for (size_t record = 0; record < tape->records.size(); ++record) {
      if (fault_ != Fault::swapped || !twin_inputs(*tape, record).empty()) records.push_back(record);
    }
    if (records.empty()) return false;
    const size_t record = records[draw_ % records.size()];
    op = tape->records[record].name;
    const auto [first, size] = tape->records[record].outputs;
    for (size_t node = first; node < first + size; ++node) tape->nodes[node].view_of = TapeState::no_node;
    if (fault_ == Fault::swapped) {
      const std::vector<size_t> twins = twin_inputs(*tape, record);
      std::swap(tape->inputs[twins[0]], tape->inputs[twins[1]]);
    } else if (fault_ == Fault::detached) {
      const std::vector<size_t> places = tracked_inputs(*tape, record);
      tape->inputs[places[(draw_ >> 32) % places.size()]] = TapeState::no_node;
    } else {
      scale(tape->records[record], fault_ == Fault::sign ? -1 : 1.05);
    }
    return true;
  }

  std::string op;

 private:
  static void scale(TapeState::Record& record, double factor) {
    auto wrong = [factor, outputs = record.outputs, right = std::move(record.derivative)](Backward& b) {
      for (size_t node = outputs.first; node < outputs.first + outputs.size; ++node) {
        Tensor& gradient = detail::Sweep::of(b).gradient(node);
        if (gradient.defined()) gradient = gradient * factor;
      }
      right.call(right.object.get(), b);
    };
    record.derivative = detail::stored(std::move(wrong), std::index_sequence<>());
  }

  Fault fault_;
  uint64_t draw_;
};

struct Counts {
  int sound = 0, passed = 0;
  int planted = 0, harmless = 0, failed = 0, named = 0;
};

/// Whether the fault changes a parameter's gradient by more than rounding does, in f64 at the model's first weights.
bool changes_a_gradient(const Architecture& architecture, uint64_t seed, Plant& plant) {
  const detail::Widening widening;
  ParameterStore params({.seed = seed});
  Generator generator(seed);
  const Training training(generator);
  const std::function<Tensor()> loss = architecture.make(params, generator);
  const auto gradients = [&](bool is_spoilt) {
    Generator masks(seed);
    const Training same_masks(masks);
    Tape tape;
    const Tensor y = loss();
    return is_spoilt && !plant.spoil() ? Gradients() : tape.backward(y);
  };
  const Gradients right = gradients(false), spoilt = gradients(true);
  return !plant.op.empty() && std::ranges::any_of(params.parameters(), [&](const Parameter& p) {
    return norm(spoilt[p.value] - right[p.value]).item<double>() > 1e-9 * norm(right[p.value]).item<double>() + 1e-12;
  });
}

void check(const Architecture& architecture, uint64_t seed, const GradcheckOptions& options, Counts& counts) {
  INFO(architecture.name << ", seed " << seed);
  ParameterStore params({.seed = seed});
  Generator generator(seed);
  const Training training(generator);
  const std::function<Tensor()> loss = architecture.make(params, generator);
  const GradcheckReport sound = gradcheck(loss, params, options);
  CHECK_THAT(sound, Passes());
  ++counts.sound;
  counts.passed += sound.ok();

  for (Fault fault : {Fault::sign, Fault::factor, Fault::detached, Fault::swapped}) {
    const auto kind = static_cast<size_t>(fault);
    Plant plant(fault, 4 * seed + kind);
    if (!changes_a_gradient(architecture, seed, plant)) {
      counts.harmless += !plant.op.empty();
      continue;
    }
    const auto spoilt_loss = [&] {
      Tensor y = loss();
      plant.spoil();
      return y;
    };
    const GradcheckReport report = gradcheck(spoilt_loss, params, options);
    const auto names_it = [&](const GradcheckMismatch& mismatch) { return mismatch.op == plant.op; };
    const bool is_named = !report.mismatches.empty() && std::ranges::all_of(report.mismatches, names_it);
    INFO(fault_names.at(kind) << " in " << plant.op << "\n" << to_string(report));
    CHECK(is_named);
    ++counts.planted;
    counts.failed += !report.mismatches.empty();
    counts.named += is_named;
  }
}

}  // namespace

TEST_CASE("gradcheck passes small models of each kind and names the op of each planted fault") {
  Counts counts;
  for (uint64_t seed = 0; const Architecture& architecture : architectures(16)) {
    check(architecture, ++seed, {.fast = true}, counts);  // as real sizes get by default
  }
  CHECK(counts.planted >= 30);
}

TEST_CASE("gradcheck passes real models of each kind and names the op of each planted fault", "[.][real sizes]") {
  for (uint64_t seed = 0; const Architecture& architecture : architectures(1)) {
    Counts c;
    for (int run = 0; run < 5; ++run) check(architecture, ++seed, {}, c);
    fmt::print("{}: {} of {} pass. Of {} faults that change a gradient, {} fail and {} are named; {} change none\n",
               architecture.name, c.passed, c.sound, c.planted, c.failed, c.named, c.harmless);
    static_cast<void>(std::fflush(stdout));
  }
}
