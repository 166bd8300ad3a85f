#pragma once

#include <reel/core/internal/hash.h>
#include <reel/core/random.h>
#include <reel/optim/ranks.h>

// A run's random numbers depend only on its seed and on the epoch or the step, so a checkpoint stores no generator.
namespace reel::optim {

inline Generator named_generator(uint64_t seed, std::string_view name) {
  return Generator(hash_bytes(Generator(seed)(), name));
}

/// For drawing an epoch's batches. It is the same on every rank.
inline Generator epoch_generator(uint64_t seed, int64_t epoch) {
  return named_generator(seed, fmt::format("epoch {}", epoch));
}

/// For a step's dropout. Each rank has its own.
inline Generator step_generator(uint64_t seed, int64_t step) {
  return named_generator(seed,
                         rank() == 0 ? fmt::format("step {}", step) : fmt::format("rank {} step {}", rank(), step));
}

}  // namespace reel::optim
