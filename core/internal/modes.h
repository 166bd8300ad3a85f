#pragma once

#include <reel/core/internal/old_values.h>
#include <reel/core/mode.h>
#include <reel/core/precision.h>

#include <optional>

namespace reel::detail {

/// This thread's. Unlike `training_generator`, asking tells the tape nothing.
Mode mode();

/// Returns `y`, which an op with modes has computed out of training mode. If no guard chose that, the tape notes it.
Tensor in_evaluation(const char* op, Tensor y);

/// This thread's modes, as they are when it is made.
struct Modes {
  std::optional<Generator> generator = mode().generator ? std::optional(*mode().generator) : std::nullopt;
  bool is_stated = mode().is_stated;
  Precision precision = reel::precision();
};

/// While it lives, a call repeats the one that followed `modes`: it gets the same dropout masks, and finds the buffers
/// as they were before `later_updates`. Afterwards every buffer is as this found it.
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
