#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// <reel/reel.h> leaves this header out, since many programs have these names already.
namespace reel {

/// The bytes of a file or a pipe. One of more than `most_bytes` is refused.
std::string read_file(const std::string& path, int64_t most_bytes = INT64_MAX);

/// Writes beside `path`, syncs and renames, so that `path` holds either what it held before or all of `bytes`. A file
/// that is there keeps its mode, and a symbolic link is followed.
void write_file(const std::string& path, std::string_view bytes);

}  // namespace reel
