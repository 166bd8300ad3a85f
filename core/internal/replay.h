#pragma once

#include <reel/core/mode.h>
#include <reel/core/precision.h>

#include <optional>

namespace reel::detail {

/// This thread's modes, as they are when it is made.
struct Modes {
  std::optional<Generator> generator = training_generator() ? std::optional(*training_generator()) : std::nullopt;
  Precision precision = reel::precision();
};

/// While it lives, a call repeats the one that followed `modes`: it gets the same dropout masks, and changes no buffer.
class Replay {
 public:
  explicit Replay(const Modes& modes);
  ~Replay();

 private:
  Modes modes_;
  ModeGuard mode_;
  PrecisionGuard precision_;
};

}  // namespace reel::detail
