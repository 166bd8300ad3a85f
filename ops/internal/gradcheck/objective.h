#pragma once

#include <reel/core/function.h>
#include <reel/core/internal/sweep.h>

namespace reel::checking {

using detail::Sweep;
using detail::TapeState;
using Tensors = std::vector<Tensor>;

/// The kinds of backward pass. A derivative may run different code in each.
enum class Route {
  plain,
  accumulating,  ///< the inputs have gradients already, to add to
  recorded,      ///< as under create_graph
};

/// The scalar that gradcheck differentiates: the only output, or a sum of the outputs with fixed random weights. At
/// order 1 the outputs are the function's. At each higher order they are the gradients of the order below.
struct Objective {
  std::function<Tensor(const Tensors&)> call;  ///< given the tensors below, perhaps watched
  Tensors tensors;                             ///< contiguous floats, which the check changes in place
  std::vector<std::string> names;
  int order = 1;
  detail::Modes modes{};  ///< of every call

  /// Evaluates the outputs. At order 1 that takes no tape.
  Tensor outputs() const;

  static Tensor weights_for(const Tensor& outputs);

  /// Scales the backward pass. With a scale of 1, an op that ignored its upstream gradient could pass.
  static constexpr double upstream_scale = -2;
};

/// One evaluation of an objective, on a tape of its own.
class Pass {
 public:
  explicit Pass(const Objective& objective, TapeState::Tracer tracer = {});

  /// One for each of the objective's tensors, undefined if backward never reached it. Call this only once.
  Tensors gradients(Route route, const Sweep::Inspector& inspector = {});

  const TapeState& tape() const { return state_; }
  const Tensor& outputs() const { return outputs_; }
  const Tensors& watched() const { return watched_; }
  const std::vector<size_t>& nodes() const { return nodes_; }  ///< of the watched tensors

 private:
  detail::Replay replay_;  // through backward too, which checks the buffers that ops saved
  Tape tape_;
  TapeState& state_ = *TapeState::innermost;
  Tensors watched_;
  std::vector<size_t> nodes_;
  Tensor outputs_;
};

inline bool holds_floats(const Tensor& x) { return x.defined() && is_floating(x.dtype()); }

/// f64 values from [-1, -0.5) and [0.5, 1), so that no element counts for little.
Tensor random_direction(const Shape& shape, Generator& generator);

/// How far to move each element of `x`, in units of the step: its own magnitude, but at least the mean magnitude in `x`
/// (capped at 1). Past 1 the scale grows as a square root, since a large element may feed a sine as well as a square.
Tensor scales_of(const Tensor& x);

/// Moves some tensors along a line, and puts them back at the end of the scope.
class Displacement {
 public:
  Displacement() = default;
  Displacement(const Displacement&) = delete;
  Displacement& operator=(const Displacement&) = delete;
  ~Displacement() { move_to(0); }

  void add(const Tensor& x, const Tensor& direction);
  void move_to(double step);

 private:
  struct Part {
    Tensor x, centre, direction;
  };
  std::vector<Part> parts_;
};

}  // namespace reel::checking
