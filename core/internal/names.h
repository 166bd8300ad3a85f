#pragma once

#include <reel/core/parameters.h>

#include <string_view>

namespace reel {

/// Whether a dotted name is `prefix` or lies under it. The empty prefix covers every name.
inline bool is_under(std::string_view name, std::string_view prefix) {
  if (prefix.ends_with('.')) prefix.remove_suffix(1);
  return prefix.empty() || (name.starts_with(prefix) && (name.size() == prefix.size() || name[prefix.size()] == '.'));
}

/// `scope.state()`, under the names that lie below the scope's path, which is left out of them. Throws if there is
/// nothing under a path.
std::vector<Parameter> relative_state(const char* op, const Scope& scope);

/// As `ParameterStore::freeze`.
void freeze_scope(const Scope& scope);

}  // namespace reel
