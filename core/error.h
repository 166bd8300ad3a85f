#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace reel {

/// What Reel throws. A message names the call, the rule that it broke and the values that broke it.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace reel
