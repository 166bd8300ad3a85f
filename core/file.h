#pragma once

#include <string>
#include <string_view>

// <reel/reel.h> leaves this header out, since many programs have these names already.
namespace reel {

/// The bytes of a file or a pipe.
std::string read_file(const std::string& path);

/// Writes beside `path`, syncs and renames, so that `path` holds either what it held before or all of `bytes`.
void write_file(const std::string& path, std::string_view bytes);

}  // namespace reel
