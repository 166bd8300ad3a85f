#pragma once

#include <string>
#include <vector>

namespace reel::text {

/// What a column's name says of it, as "English translation" says "en" and the target.
struct Meaning {
  enum class Side { none, source, target };

  Side side = Side::none;
  std::string language{};  ///< its code of two letters, where it has one

  bool is_known() const { return side != Side::none || !language.empty(); }
  bool operator==(const Meaning&) const = default;
};

Meaning meaning_of(const std::string& name);

/// Whether two of these are known names, of different things.
bool are_known_names(const std::vector<std::string>& cells);

}  // namespace reel::text
