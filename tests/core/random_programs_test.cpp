// Random programs that mix hooks, freezing, checkpoints, nested tapes, packed copies, deferred products and ops that
// hand back their input. Each is run twice: with those features, and plainly in f64, with watched tensors and
// elementwise ops.
//
// For a long run:  REEL_PROGRAMS=20000 reel-tests "random programs*"
#include <reel/core/internal/access.h>
#include <reel/core/internal/tape_state.h>

#include <cstdlib>

#include "testing.h"

namespace {

constexpr int64_t rows = 2, width = 6;  // products are then deferred, and by a weight they are packed
constexpr size_t weight_count = 3;

enum class Kind {
  tanh,
  add,
  multiply,
  product,
  linear,
  left_product,
  same,
  dropout,
  scale,
  rescale,
  checkpoint,
  inner_tape
};
constexpr size_t kind_count = 12;

/// Each makes one [rows, width] value out of earlier ones.
struct Step {
  Kind kind;
  size_t a, b;     ///< values
  size_t weight;   ///< or a choice among forms
  bool is_frozen;  ///< the weight, while this step runs
  bool has_hook;
  std::vector<Step> body{};  ///< of a checkpoint, all of whose values are its outputs or else only the last
};

enum class Write { none, assign, pointer, write };

struct Program {
  DType dtype;
  std::vector<Step> steps;
  std::vector<size_t> summed;  ///< the values in the loss
  size_t probed;               ///< a value whose own gradient is asked for
  bool has_penalty;            ///< on the input's gradient
  size_t frozen_for_penalty;
  size_t stepped_in_hook;
  Write write;          ///< to a weight, between two rounds
  bool changes_factor;  ///< which `scale` captures, before backward
  uint64_t seed;
};

class Dice {
 public:
  explicit Dice(uint64_t seed) : generator_(seed) {}
  size_t below(size_t count) { return generator_() % count; }
  bool one_in(size_t count) { return below(count) == 0; }

 private:
  Generator generator_;
};

size_t output_count(const Step& step);

size_t value_count(const std::vector<Step>& steps) {
  size_t count = 0;
  for (const Step& step : steps) count += output_count(step);
  return count;
}

size_t output_count(const Step& step) {
  return step.kind == Kind::checkpoint && step.weight > 0 ? value_count(step.body) : 1;
}

/// `known` values come before them.
std::vector<Step> random_steps(Dice& dice, size_t count, size_t known, int depth) {
  std::vector<Step> steps;
  while (steps.size() < count) {
    const auto recent = [&] { return dice.one_in(2) ? known - 1 : dice.below(known); };
    Step step{static_cast<Kind>(dice.below(kind_count)),
              recent(),
              recent(),
              dice.below(weight_count),
              dice.one_in(6),
              dice.one_in(3)};
    if (step.kind == Kind::checkpoint && depth == 2) continue;
    if (step.kind == Kind::checkpoint) {
      step.body = random_steps(dice, 1 + dice.below(4), known, depth + 1);
      step.is_frozen = false;
    }
    known += output_count(step);
    steps.push_back(std::move(step));
  }
  return steps;
}

Program random_program(uint64_t seed) {
  Dice dice(seed);
  const std::vector<Step> steps = random_steps(dice, 2 + dice.below(9), 1, 0);
  const size_t values = 1 + value_count(steps);
  return {.dtype = dice.one_in(2) ? DType::f32 : DType::f64,
          .steps = steps,
          .summed = {0, values - 1, dice.below(values), dice.below(values)},
          .probed = dice.below(values),
          .has_penalty = dice.one_in(3),
          .frozen_for_penalty = dice.below(2 * weight_count),
          .stepped_in_hook = dice.below(2 * weight_count),
          .write = static_cast<Write>(dice.below(4)),
          .changes_factor = dice.one_in(8),
          .seed = seed};
}

/// What every hook does. It is not linear, so it must see the whole gradient at once.
Tensor bent(const Tensor& gradient) { return gradient + sin(gradient) / 2; }

/// x [m, k], y [k, n], with no product kernel
Tensor plain_product(const Tensor& x, const Tensor& y) { return sum(unsqueeze(x, 2) * unsqueeze(y, 0), 1); }

/// One run of a program. Its results are the loss, the probed value's gradient, and those of the input and the weights.
class Run {
 public:
  Run(const Program& program, bool is_plain)
      : program_(program),
        is_plain_(is_plain),
        params_({.seed = program.seed, .dtype = is_plain ? DType::f64 : program.dtype}) {
    Generator generator(program.seed);
    const DType dtype = is_plain ? DType::f64 : program.dtype;
    const auto draw = [&](const Shape& shape) { return cast(randn(shape, generator) / 2, dtype); };
    input_ = draw({rows, width});
    for (size_t k = 0; k < weight_count; ++k) {
      stored_.push_back(params_.root().parameter(name(k), {width, width}, init::constant(0)));
      stored_[k].assign(draw({width, width}));
    }
    scale_ = params_.root().buffer("scale", ones({}));
  }

  /// Two rounds, so that the second meets what the first has packed and changed.
  std::vector<Tensor> results() {
    std::vector<Tensor> all;
    const Tensor& written = stored_[0];
    const bool by_pointer = !is_plain_ && program_.write == Write::pointer;
    void* pointer = !by_pointer                     ? nullptr
                    : written.dtype() == DType::f32 ? static_cast<void*>(written.mutable_data<float>())
                                                    : written.mutable_data<double>();
    for (int round = 0; round < 2; ++round) {
      for (const Tensor& x : one_round()) all.push_back(clone(detach(x)));
      if (program_.write != Write::none)
        written.dtype() == DType::f32 ? overwrite<float>(pointer) : overwrite<double>(pointer);
    }
    all.push_back(scale_);
    return all;
  }

 private:
  static std::string name(size_t k) { return fmt::format("w{}", k); }

  template <class T>
  void overwrite(void* pointer) const {
    const auto change = [](T* first) { std::fill_n(first, width, T{0.25}); };
    if (pointer) return change(static_cast<T*>(pointer));
    if (program_.write == Write::write) return stored_[0].write<T>(change);
    select(detach(stored_[0]), 0, 0).assign(full({}, 0.25));
  }

  std::vector<Tensor> one_round() {
    Generator generator(program_.seed);
    const Training training(generator);
    factor_ = 1.5;
    Tape tape;
    weights_ = stored_;
    if (is_plain_) {
      for (Tensor& w : weights_) w = tape.watch(clone(detach(w)));
    }
    const Tensor x = tape.watch(input_);
    std::vector<Tensor> values{x};
    run(program_.steps, values);
    Tensor loss = zeros({}, x.type());
    for (size_t i : program_.summed) loss = loss + sum(sin(values[i]));
    if (program_.changes_factor && !is_plain_) factor_ = 5;

    std::vector<Tensor> results{loss, probed_gradient(tape, loss, values[program_.probed])};
    if (program_.has_penalty) loss = loss + penalty(tape, loss, x);
    const size_t stepped = program_.stepped_in_hook;
    const auto step = [&](const Tensor& g) { stored_[stepped].assign(detach(stored_[stepped]) - 0.0625 * tanh(g)); };
    if (stepped < weight_count && !is_plain_ && !is_read_as_constant(program_.steps, stepped))
      register_hook(weights_[stepped], step);
    const Gradients gradients = tape.backward(loss);
    if (stepped < weight_count && is_plain_ && !is_read_as_constant(program_.steps, stepped))
      step(gradients[weights_[stepped]]);
    results.push_back(gradients[x]);
    for (const Tensor& w : weights_) results.push_back(gradients[w]);
    return results;
  }

  /// Such a weight must not change during backward: an op may have saved it, or a checkpoint read it again.
  static bool is_read_as_constant(const std::vector<Step>& steps, size_t weight) {
    return std::ranges::any_of(steps, [&](const Step& step) {
      return ((step.is_frozen || step.kind == Kind::inner_tape) && step.weight == weight) ||
             is_read_as_constant(step.body, weight);
    });
  }

  /// Of the plain run, the gradient has passed the op that stands in for the value's hook.
  Tensor probed_gradient(Tape& tape, const Tensor& loss, const Tensor& value) {
    if (!value.is_tracked()) return zeros_like(value);
    Tensor asked = value;
    for (const auto& [before, after] : hooked_) {
      if (detail::Access::origin(after) == detail::Access::origin(value)) asked = before;
    }
    hooked_.clear();
    return tape.grad(loss, {asked})[0];
  }

  Tensor penalty(Tape& tape, const Tensor& loss, const Tensor& x) {
    const bool freezes = !is_plain_ && program_.frozen_for_penalty < weight_count;
    if (freezes) params_.freeze(name(program_.frozen_for_penalty));
    const Tensor slope = tape.grad(loss, {x}, {.create_graph = true})[0];
    params_.unfreeze("");
    return sum(tanh(slope));
  }

  /// With `late_hooks`, it registers none, but lists the values that are to get one.
  void run(const std::vector<Step>& steps, std::vector<Tensor>& values, std::vector<size_t>* late_hooks = nullptr) {
    for (const Step& step : steps) {
      if (step.kind == Kind::checkpoint) {
        run_checkpoint(step, values);
        continue;
      }
      if (step.is_frozen && !is_plain_) params_.freeze(name(step.weight));
      values.push_back(compute(step, values));
      if (step.is_frozen) params_.unfreeze(name(step.weight));
      if (!step.has_hook) continue;
      // A second derivative also reaches a value through the op that made it, which the plain run's hook would not see.
      if (program_.has_penalty) values.back() = values.back() * 1;
      late_hooks ? late_hooks->push_back(values.size() - 1) : hook(values.back());
    }
  }

  /// In the plain run a hook is an op, which has to come before every use of the value.
  void hook(Tensor& value) {
    if (!is_plain_) return register_hook(value, bent);
    const Tensor before = value;
    value = record("hook", {value}, clone(detach(value)), saving(), [](Backward& b) { b.add(0, bent(b.grad())); });
    if (value.is_tracked()) hooked_.emplace_back(before, value);
  }

  /// One value is its argument, and the others are captured. Hooks on its outputs may be registered from outside.
  void run_checkpoint(const Step& step, std::vector<Tensor>& values) {
    const bool hooks_from_outside = !is_plain_ && step.has_hook && step.weight > 0;
    const auto late_hooks = hooks_from_outside ? std::make_shared<std::vector<size_t>>() : nullptr;
    const auto function = [this, &step, values, late_hooks](const std::vector<Tensor>& argument) {
      std::vector<Tensor> all = values;
      all[step.a] = argument[0];
      run(step.body, all, late_hooks.get());
      return std::vector(all.end() - static_cast<ptrdiff_t>(output_count(step)), all.end());
    };
    for (const Tensor& y : is_plain_ ? function({values[step.a]}) : checkpoint(function, {values[step.a]}))
      values.push_back(y);
    for (size_t i = 0; late_hooks && i < late_hooks->size(); ++i) hook(values[(*late_hooks)[i]]);
  }

  Tensor compute(const Step& step, const std::vector<Tensor>& values) {
    const Tensor &a = values[step.a], &b = values[step.b];
    const Tensor w = is_plain_ && step.is_frozen ? detach(weights_[step.weight]) : weights_[step.weight];
    switch (step.kind) {
      case Kind::tanh:
        return tanh(a);
      case Kind::add:
        return a + b;
      case Kind::multiply:
        return a * sigmoid(b);
      case Kind::product:
        return is_plain_ ? plain_product(a, w) : matmul(a, same(w, step.b));
      case Kind::linear:
        return is_plain_    ? plain_product(a, transpose(w, 0, 1))
               : step.b % 2 ? linear(a, w)
                            : matmul(a, transpose(w, 0, 1));
      case Kind::left_product:
        return left_product(w, cat({a, b, a}));
      case Kind::same:
        return is_plain_ ? a * 1 : same(a, step.b + step.weight);
      case Kind::dropout:
        return dropout(a, 0.25);
      case Kind::scale:  // the result is the same whatever the factor, but its gradient is not
        return a + (a - detach(a)) * factor_;
      case Kind::rescale: {
        const Tensor next = (scale_ + mean(square(detach(a))) + 1) / 2;
        update_buffer(scale_, next);
        return a / next;
      }
      default:
        return a + inner_gradient(b, w, step.is_frozen);
    }
  }

  /// Since `x` is read before the product too, its gradient is deferred, with the weight as a factor.
  Tensor left_product(const Tensor& w, const Tensor& x) const {
    const Tensor skip = slice(x, 0, 0, rows);
    const Tensor left = slice(w, 0, 0, rows);
    return skip + (is_plain_ ? plain_product(left, x) : matmul(left, x));
  }

  static Tensor same(const Tensor& x, size_t form) {
    const Shape& shape = x.shape();
    const std::vector<Function> forms{
        [](const Tensor& u) { return u.is_contiguous() ? contiguous(u) : expand(u, u.shape()); },
        [&](const Tensor& u) { return reshape(u, shape); },
        [&](const Tensor& u) { return expand(u, shape); },
        [](const Tensor& u) { return cast(u, u.dtype()); },
        [](const Tensor& u) { return dropout(u, 0); },
        [](const Tensor& u) {
          return pad(u, {0, 0});
        }};
    return forms[form % forms.size()](x);
  }

  /// A constant: the gradient of sum(sin(b w)) by b, on a tape of its own. That tape has only part of the weight's.
  Tensor inner_gradient(const Tensor& b, const Tensor& w, bool is_frozen) {
    if (is_plain_) return plain_product(cos(plain_product(detach(b), detach(w))), transpose(detach(w), 0, 1));
    const bool is_cut = !is_frozen && b.is_tracked() && !detail::TapeState::innermost->outer && depends_on(b, w);
    Tape inner;
    const Tensor leaf = b.is_tracked() ? b : inner.watch(b);
    const Gradients gradients = inner.backward(sum(sin(matmul(leaf, w))));
    if (is_cut) CHECK_THROWS_WITH(gradients[w], Says("outer tape"));
    return gradients[leaf];
  }

  /// Whether the recording tape computed `value` from `w`.
  static bool depends_on(const Tensor& value, const Tensor& w) {
    detail::TapeState& tape = *detail::TapeState::innermost;
    const std::array ends{tape.node_of("test", value)};
    const size_t node = tape.node_of("test", w);
    return std::ranges::any_of(tape.records_behind(ends),
                               [&](size_t record) { return std::ranges::count(tape.inputs_of(record), node) > 0; });
  }

  const Program& program_;
  bool is_plain_;
  ParameterStore params_;
  Tensor input_, scale_;
  std::vector<Tensor> stored_, weights_;
  std::vector<std::pair<Tensor, Tensor>> hooked_;  // before and after the op that stands in for a hook
  double factor_ = 0;
};

}  // namespace

TEST_CASE("random programs give the gradients of their plain forms") {
  const char* asked = std::getenv("REEL_PROGRAMS");  // NOLINT(concurrency-mt-unsafe)
  const uint64_t count = asked ? std::stoull(asked) : 400;
  uint64_t refused = 0;
  for (uint64_t seed = 0; seed < count; ++seed) {
    INFO("seed " << seed);
    const Program program = random_program(seed);
    const std::vector<Tensor> expected = Run(program, true).results();
    try {
      const std::vector<Tensor> actual = Run(program, false).results();
      for (size_t k = 0; k < actual.size(); ++k) {
        INFO("result " << k);
        const auto size = max(abs(expected[k])).item<double>();
        REQUIRE_THAT(actual[k] / (1 + size),
                     Near(expected[k] / (1 + size), program.dtype == DType::f32 ? 1e-2 : 1e-10));
      }
    } catch (const Error& error) {
      INFO(error.what());
      REQUIRE(program.changes_factor);
      REQUIRE_THAT(error.what(), Says("checkpoint", "other results"));
      ++refused;
    }
  }
  CHECK(refused < count / 20);
}
