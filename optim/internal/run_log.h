#pragma once

#include <reel/optim/fit.h>

#include <cstdio>
#include <filesystem>
#include <memory>

namespace reel::optim {

/// A run's figures, as JSON lines and as TensorBoard's events.
class RunLog {
 public:
  /// An event file's name is this, and then the time when it was begun.
  static constexpr auto event_file_stem = "events.out.tfevents.reel";

  /// How far the logs had come.
  struct Place {
    uint64_t log_bytes = 0;
    std::string event_file{};  ///< the latest
    uint64_t event_bytes = 0;
  };

  /// Throws if the folder has a log.jsonl that is not a run's. The name is common, so it may be another program's.
  static void check_is_replaceable(const std::string& folder);

  /// Drops what lies past `place`, since a resumed run writes it again from `next_step` on.
  RunLog(const std::string& folder, const Place& place, int64_t next_step,
         const std::map<std::string, std::string>& settings);

  /// `kind` is "train" or "dev".
  void write(const std::string& kind, const Progress& progress, double seconds, const Figures& figures);

  /// Waits until all is on the disk.
  Place sync();

 private:
  struct File {
    /// Opens it to append. A new one gets `mode`, if there is one.
    File(std::string path, std::optional<std::filesystem::perms> mode);
    void append(std::string_view bytes);
    void check(bool succeeded) const;

    std::string path;
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream;
    uint64_t size = 0;
  };

  std::optional<std::filesystem::perms> mode_;  // of the log that was there
  File lines_, events_;
};

}  // namespace reel::optim
