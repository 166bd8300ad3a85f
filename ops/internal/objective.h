#pragma once

#include <reel/core/internal/replay.h>
#include <reel/core/tape.h>
#include <reel/ops/transforms.h>

namespace reel {

/// The scalar that gradcheck differentiates. At order 1 it is a weighted sum of the function's output; at each further
/// order, the slope of the one before along a fixed random direction. Every call has the modes of the constructor's.
class Objective {
 public:
  /// The inputs are contiguous, and the check changes them in place.
  Objective(const FunctionOfMany& function, std::vector<Tensor> inputs, int order)
      : inputs(std::move(inputs)), order(order), function_(function) {}

  struct Recorded {
    Tensor value;
    std::vector<Tensor> watched;  ///< the inputs that are floats
  };

  /// Evaluates it on a tape.
  Recorded record(Tape& tape) const;

  Tensor value() const;

  /// One for each input, and undefined for those that are not floats.
  std::vector<Tensor> gradients(bool create_graph) const;

  const std::vector<Tensor> inputs;
  const int order;

 private:
  Tensor scalar(const std::vector<Tensor>& x) const;

  const FunctionOfMany& function_;
  detail::Modes modes_;
};

}  // namespace reel
