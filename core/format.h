#pragma once

#include <fmt/core.h>

namespace reel::detail {

/// Prints a value by copying its out-of-line `to_string`, which keeps <fmt/format.h> out of users' builds.
struct Formatter {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }

  template <class T>
  auto format(const T& value, fmt::format_context& context) const {
    auto out = context.out();
    for (char c : to_string(value)) *out++ = c;
    return out;
  }
};

}  // namespace reel::detail
