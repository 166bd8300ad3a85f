#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// <reel/reel.h> leaves this header out, since many programs have these names already.
namespace reel {

/// Reads a whole file or pipe. Throws if it has more than `most_bytes`.
std::string read_file(const std::string& path, int64_t most_bytes = INT64_MAX);

/// Writes atomically: to a temporary file beside `path`, which is synced and renamed. So `path` holds either its old
/// contents or all of `bytes`. An existing file keeps its mode, and a symbolic link is followed.
void write_file(const std::string& path, std::string_view bytes);

}  // namespace reel
