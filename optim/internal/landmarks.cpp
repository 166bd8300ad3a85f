#include <reel/core/cpu/basic.h>
#include <reel/core/internal/hash.h>
#include <reel/core/internal/modes.h>
#include <reel/core/tape.h>
#include <reel/optim/internal/generators.h>
#include <reel/optim/internal/landmarks.h>
#include <reel/optim/internal/link.h>

#include <cmath>

namespace reel::optim {
namespace {

// Another CPU or thread count moves a loss by less than this.
constexpr double relative_loss_tolerance = 2e-4;
constexpr double absolute_loss_tolerance = 1e-6;

bool is_close(double a, double b) {
  return std::abs(a - b) <= relative_loss_tolerance * std::abs(b) + absolute_loss_tolerance;
}

}  // namespace

std::optional<double> Probe::loss() const {
  std::vector<reel::detail::OldValue> state;
  for (const auto& [name, x] : task_.state) state.emplace_back(x);
  Figures sums{{"loss", 0}, {"weight", 0}};
  {
    const reel::detail::Replay replay({Generator(rank()), true, Precision::f32});
    const Tape tape;
    const Loss loss = task_.loss(batch_);
    if (loss.value.defined()) sums = {{"loss", loss.value.item<double>() * loss.weight}, {"weight", loss.weight}};
  }
  for (const reel::detail::OldValue& x : state) x.undo();
  sums = all_sum(sums);
  const double mean = sums.at("loss") / sums.at("weight");
  return std::isfinite(mean) ? std::optional(mean) : std::nullopt;
}

bool Probe::reproduces(double stored) const {
  const std::optional<double> first = loss();
  return (first && is_close(*first, stored)) || loss() != first;
}

Probe probe_first_batch(const Task<detail::LazyLoss>& task, uint64_t seed) {
  Generator generator = epoch_generator(seed, 1);
  std::vector<detail::LazyLoss> batches = task.batches(generator);
  if (batches.empty()) throw Error("fit: epoch 1 has no batches");
  return {task, std::move(batches[0])};
}

uint64_t checksum_of(const ParameterStore& params) {
  uint64_t hash = 0;
  for (const Parameter& p : params.state()) {
    const Tensor values = kernels::dense(p.value);
    const auto* bytes = reinterpret_cast<const char*>(reel::detail::Access::bytes(values));
    hash = hash_bytes(hash, {bytes, static_cast<size_t>(values.numel() * element_size(values.dtype()))});
  }
  return hash;
}

}  // namespace reel::optim
