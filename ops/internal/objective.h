#pragma once

#include <reel/core/function.h>
#include <reel/core/internal/replay.h>
#include <reel/core/internal/sweep.h>

namespace reel {

/// The ways for a backward pass to go, in each of which a derivative may run other code.
enum class Route {
  plain,
  accumulating,  ///< the inputs have gradients already, to add to
  recorded,      ///< as under create_graph
};

/// The scalar that gradcheck differentiates: a sum of outputs with fixed random weights, or the only one. At order 1
/// they are the function's, and at each further order the gradients of the order before. Every call has the modes of
/// the constructor's.
class Objective {
 public:
  /// The inputs are contiguous, and the check changes them in place.
  Objective(const FunctionOfMany& function, std::vector<Tensor> inputs, int order)
      : inputs(std::move(inputs)), order(order), function_(function) {}

  struct Recorded {
    Tensor outputs;
    std::vector<Tensor> watched;  ///< the inputs that are floats
  };

  /// Evaluates it on a tape.
  Recorded record(Tape& tape) const;
  Tensor outputs() const;
  static Tensor weights_for(const Tensor& outputs);

  /// One for each input, and undefined for those that are not floats. `recorded` is on the innermost tape.
  std::vector<Tensor> gradients(const Recorded& recorded, Route route,
                                const detail::Sweep::Inspector& inspector = {}) const;
  std::vector<Tensor> gradients(Route route) const;

  /// What the backward pass is scaled by, since an op that ignored its upstream gradient would get away with 1.
  static constexpr double upstream_scale = -2;

  const std::vector<Tensor> inputs;
  const int order;

 private:
  Tensor call(const std::vector<Tensor>& x) const;

  const FunctionOfMany& function_;
  detail::Modes modes_;
};

inline bool holds_floats(const Tensor& x) { return x.defined() && is_floating(x.dtype()); }

/// Values from [-1, -0.5) and [0.5, 1), so that no element counts for little.
Tensor random_direction(const Shape& shape, Generator& generator);

}  // namespace reel
