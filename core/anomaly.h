#pragma once

namespace reel {

/// While it lives, the first op on this thread to make a NaN or an infinity throws, forward or backward. The error
/// names the op and, in a program built with -g, the line that called it. An infinity that was already in an input,
/// such as a mask, may pass through. Every result is scanned, so use this for debugging only.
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
