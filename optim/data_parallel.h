#pragma once

#include <reel/core/parameters.h>
#include <reel/core/tape.h>

namespace reel::optim {

/// Averages gradients over the ranks, for a training loop of your own; `fit` does it for you. It works on 1 rank too.
///
///     optim::DataParallel parallel(params);
///     ...
///     Tape tape;
///     adam.step(parallel.backward(tape, loss_of(this rank's part), its number of tokens));
class DataParallel {
 public:
  /// Gives every rank the parameters and buffers of the first.
  explicit DataParallel(const Scope& params);

  /// The gradients of the weighted mean of all the ranks' losses, with the same bits on every rank. They are sent while
  /// backward still runs. Every rank must call it equally often; a rank that has no batch passes an undefined `loss`.
  [[nodiscard]] Gradients backward(Tape& tape, const Tensor& loss, double weight = 1);

  /// Adds a loss's gradients to those of the next `backward`, and sends nothing.
  void accumulate(Tape& tape, const Tensor& loss, double weight = 1);

 private:
  Scope params_;
  Gradients accumulated_;
  double weight_ = 0;
  std::vector<size_t> order_;  // in which the parameters' gradients are expected
};

}  // namespace reel::optim
