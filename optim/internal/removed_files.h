#pragma once

#include <reel/core/error.h>

#include <filesystem>
#include <map>
#include <optional>
#include <vector>

namespace reel::optim {

/// A file's permissions. Nothing for a symbolic link, or for a file that is not there.
inline std::optional<std::filesystem::perms> mode_of(const std::filesystem::path& path) {
  std::error_code absent;
  const std::filesystem::file_status status = symlink_status(path, absent);
  return is_regular_file(status) ? std::optional(status.permissions()) : std::nullopt;
}

/// Removes the files of a run that is being overwritten, and remembers their permissions for the new files.
class RemovedFiles {
 public:
  /// Removes them in the order given. If any of them is a folder, it throws before removing anything.
  void remove(const std::filesystem::path& folder, const std::vector<std::string>& names) {
    std::error_code error;
    for (const std::string& name : names) {
      if (!is_directory(symlink_status(folder / name, error))) continue;
      throw Error("{} in {} is a folder, where the run needs a file; move it", name, folder.string());
    }
    for (const std::string& name : names) {
      if (const auto mode = mode_of(folder / name)) modes_[folder / name] = *mode;
      std::filesystem::remove(folder / name, error);
      if (error) throw Error("cannot remove {} from {}: {}", name, folder.string(), error.message());
    }
  }

  /// Gives the old permissions to the files that have been written again since the last call.
  void pass_modes_on() {
    std::erase_if(modes_, [](const auto& entry) {
      std::error_code absent;
      permissions(entry.first, entry.second, absent);
      return !absent;
    });
  }

 private:
  std::map<std::filesystem::path, std::filesystem::perms> modes_;
};

}  // namespace reel::optim
