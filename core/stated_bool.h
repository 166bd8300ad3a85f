#pragma once

namespace reel::detail {

/// An option that is true or false, and knows whether anyone has set it.
struct StatedBool {
  StatedBool() = default;
  StatedBool(bool given) : value(given), is_stated(true) {}
  operator bool() const { return value; }

  bool value = false;
  bool is_stated = false;
};

}  // namespace reel::detail
