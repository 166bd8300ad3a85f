#pragma once

#include <reel/core/internal/old_values.h>
#include <reel/core/mode.h>
#include <reel/core/precision.h>

#include <optional>

namespace reel::detail {

/// This thread's mode. Unlike `training_generator`, it does not tell the tape that the caller depends on the mode.
Mode mode();

/// An op such as dropout passes its result `y` through this outside training mode. If there is no `Evaluation` guard,
/// the tape notes that.
Tensor in_evaluation(const char* op, Tensor y);

/// A snapshot of this thread's modes, taken on construction.
struct Modes {
  std::optional<Generator> generator = mode().generator ? std::optional(*mode().generator) : std::nullopt;
  bool is_stated = mode().is_stated;
  Precision precision = reel::precision();
};

/// Restores the snapshot `modes` while it lives, so that a call can be repeated exactly: it gets the same dropout
/// masks, and finds the buffers as they were before `later_updates`. The destructor undoes every change to a buffer.
class Replay {
 public:
  explicit Replay(const Modes& modes, std::span<const OldValue> later_updates = {});
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay();

 private:
  Modes modes_;
  ModeGuard mode_;
  PrecisionGuard precision_;
  std::vector<OldValue> changes_;
  std::vector<OldValue>* outer_changes_ = nullptr;
};

}  // namespace reel::detail
