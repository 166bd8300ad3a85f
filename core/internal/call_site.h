#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace reel::detail {

/// The stack at some moment. Taking it is quick; reading it parses the program's debug information.
class CallSite {
 public:
  static CallSite here();

  /// "file:line" of the innermost call that is neither Reel's nor the standard library's, or "" if that is unknown.
  std::string location() const;

 private:
  std::vector<uintptr_t> addresses_;
};

}  // namespace reel::detail
