#pragma once

namespace reel {

/// While it lives, the first op on this thread to make a NaN or an infinity throws, forward or backward. The error
/// names the op and, in a program built with -g, the line that called it. An op may pass on an infinity that it was
/// given, as by a mask. It reads every result, so it is for debugging.
class DetectAnomaly {
 public:
  [[nodiscard]] DetectAnomaly();
  DetectAnomaly(const DetectAnomaly&) = delete;
  DetectAnomaly& operator=(const DetectAnomaly&) = delete;
  ~DetectAnomaly();

 private:
  bool outer_;
};

}  // namespace reel
