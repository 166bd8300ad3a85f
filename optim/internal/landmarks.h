#pragma once

#include <reel/optim/fit.h>

namespace reel::optim {

/// What a checkpoint keeps in order to tell its own run from another. One that lacks any of these is taken on trust.
struct Landmarks {
  std::map<std::string, std::string> optimizer{};  ///< its settings
  std::optional<double> first_lr{};
  std::optional<uint64_t> first_weights{};  ///< their checksum
  std::optional<double> first_loss{};       ///< of the first batch, at those weights
  std::optional<double> last_loss{};        ///< of the same, at the weights of a run that has ended or paused
};

/// Takes the loss of one batch, and leaves the weights, the buffers and the task's state as they were.
class Probe {
 public:
  Probe(const Task<detail::LazyLoss>& task, detail::LazyLoss batch) : task_(task), batch_(std::move(batch)) {}

  /// Over all the ranks, which all have to ask. There is none if it is not finite.
  std::optional<double> loss() const;

  /// Whether `stored` is the loss now, as far as one can tell: not if the loss differs from call to call.
  bool reproduces(double stored) const;

 private:
  const Task<detail::LazyLoss>& task_;
  detail::LazyLoss batch_;
};

uint64_t checksum_of(const ParameterStore& params);

}  // namespace reel::optim
