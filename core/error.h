#pragma once

#include <reel/core/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace reel {
namespace detail {
/// Within an op, adds the names of the parameters among its operands, and the line that called it.
std::string with_op_call(std::string message);
}  // namespace detail

/// What Reel throws. A message names the call, the rule that it broke and the values that broke it.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(detail::with_op_call(fmt::format(format, std::forward<Args>(args)...))) {}
};

}  // namespace reel
