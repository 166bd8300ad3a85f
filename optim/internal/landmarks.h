#pragma once

#include <reel/optim/fit.h>

namespace reel::optim {

/// What a checkpoint stores to recognise its own run when it is resumed. A value that is missing is not checked.
struct Landmarks {
  std::map<std::string, std::string> optimizer{};  ///< its settings
  std::optional<double> first_lr{};
  std::optional<uint64_t> first_weights{};  ///< the checksum of the initial weights
  std::optional<double> first_loss{};       ///< of the first batch, at those weights
  std::optional<double> last_loss{};        ///< of the first batch, at the weights where the run ended or paused
};

/// Takes the loss of one batch, and leaves the weights, the buffers and the task's state as they were.
class Probe {
 public:
  Probe(const Task<detail::LazyLoss>& task, detail::LazyLoss batch) : task_(task), batch_(std::move(batch)) {}

  /// The mean over the ranks, or nothing if it is not finite. Every rank must call it.
  std::optional<double> loss() const;

  /// Whether the loss is close to `stored`. A loss that differs from call to call cannot be compared, and passes.
  bool reproduces(double stored) const;

 private:
  const Task<detail::LazyLoss>& task_;
  detail::LazyLoss batch_;
};

/// Probes the first batch of the first epoch. It draws that epoch again, which may make earlier batches stale.
Probe probe_first_batch(const Task<detail::LazyLoss>& task, uint64_t seed);

uint64_t checksum_of(const ParameterStore& params);

}  // namespace reel::optim
