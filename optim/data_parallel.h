#pragma once

#include <reel/core/parameters.h>
#include <reel/core/tape.h>

namespace reel::optim {

/// Gradients over all the ranks, for a training loop of your own; `fit` has one. It serves a rank that is alone too.
///
///     optim::DataParallel parallel(params);
///     ...
///     Tape tape;
///     adam.step(parallel.backward(tape, loss_of(this rank's part), its number of tokens));
class DataParallel {
 public:
  /// Gives every rank the parameters and buffers of the first.
  explicit DataParallel(const Scope& params);

  /// The gradients of the mean of all the ranks' losses, each by its weight, with the same bits on every rank. They are
  /// sent while backward still runs. Every rank calls it as often; one that has no batch gives an undefined `loss`.
  [[nodiscard]] Gradients backward(Tape& tape, const Tensor& loss, double weight = 1);

  /// Counts a further loss into the next `backward`, and sends nothing.
  void accumulate(Tape& tape, const Tensor& loss, double weight = 1);

 private:
  Scope params_;
  Gradients accumulated_;
  double weight_ = 0;
  std::vector<size_t> order_;  // in which the parameters' gradients are expected
};

}  // namespace reel::optim
