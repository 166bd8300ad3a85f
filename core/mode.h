#pragma once

#include <reel/core/random.h>

namespace reel {

/// The generator of this thread's `Training` guard, or null outside training mode. A layer that calls this counts as
/// depending on the mode, like dropout: see `Evaluation`.
Generator* training_generator();

/// Overwrites a buffer in training mode, and does nothing outside it. If the optimizer skips the step, the change is
/// undone.
void update_buffer(const Tensor& buffer, const Tensor& value);

namespace detail {

struct Mode {
  Generator* generator = nullptr;  ///< null outside training mode
  bool is_stated = false;          ///< whether a `Training` or an `Evaluation` guard chose the mode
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

/// While it lives, this thread is out of training mode, as for validation in the middle of a run.
///
/// A thread with no guard is out of training mode too. But an optimizer refuses gradients that passed through dropout
/// or BatchNorm with no guard, in case `Training` was forgotten. This guard says that evaluation mode is intended.
class Evaluation : detail::ModeGuard {
 public:
  [[nodiscard]] Evaluation() : ModeGuard({nullptr, true}) {}
};

}  // namespace reel
