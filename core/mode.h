#pragma once

#include <reel/core/random.h>

namespace reel {

/// The generator of this thread's training mode, or null outside it. A layer that asks has modes, as dropout has.
Generator* training_generator();

/// Overwrites a buffer in training mode, and does nothing outside it. A skipped step takes the change back.
void update_buffer(const Tensor& buffer, const Tensor& value);

namespace detail {

struct Mode {
  Generator* generator = nullptr;  ///< in training mode
  bool is_stated = false;          ///< by a guard of either kind
};

class ModeGuard {
 public:
  explicit ModeGuard(Mode mode);
  ModeGuard(const ModeGuard&) = delete;
  ModeGuard& operator=(const ModeGuard&) = delete;
  ~ModeGuard();

 private:
  Mode outer_;
};

}  // namespace detail

/// While it lives, this thread is in training mode: dropout acts, and draws its masks from `generator`.
class Training : detail::ModeGuard {
 public:
  [[nodiscard]] explicit Training(Generator& generator) : ModeGuard({&generator, true}) {}
};

/// While it lives, this thread is out of training mode, as for validation in the middle of a run. That is so with no
/// guard too, but only with this one may an optimizer step on gradients that passed dropout or BatchNorm out of
/// training mode.
class Evaluation : detail::ModeGuard {
 public:
  [[nodiscard]] Evaluation() : ModeGuard({nullptr, true}) {}
};

}  // namespace reel
