#pragma once

// fmt::format was in the lighter of these two headers until version 11.
#include <fmt/core.h>
#if FMT_VERSION >= 110000
#include <fmt/format.h>
#endif

namespace reel::detail {

/// Prints a value by copying its out-of-line `to_string`, which needs none of fmt's own formatters.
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
