#pragma once

#include <reel/core/random.h>

namespace reel {

/// The generator of this thread's training mode, or null outside it.
Generator* training_generator();

/// Overwrites a buffer in training mode. It does nothing outside it, nor while `checkpoint` or `gradcheck` repeats a
/// call.
void update_buffer(const Tensor& buffer, const Tensor& value);

namespace detail {

class ModeGuard {
 public:
  explicit ModeGuard(Generator* generator);
  ModeGuard(const ModeGuard&) = delete;
  ModeGuard& operator=(const ModeGuard&) = delete;
  ~ModeGuard();

 private:
  Generator* outer_;
};

}  // namespace detail

/// While it lives, this thread is in training mode: dropout acts, and draws its masks from `generator`.
class Training : detail::ModeGuard {
 public:
  [[nodiscard]] explicit Training(Generator& generator) : ModeGuard(&generator) {}
};

/// While it lives, this thread is out of training mode again, as for validation in the middle of a run.
class Evaluation : detail::ModeGuard {
 public:
  [[nodiscard]] Evaluation() : ModeGuard(nullptr) {}
};

}  // namespace reel
