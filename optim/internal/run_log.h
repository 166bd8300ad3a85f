#pragma once

#include <reel/optim/fit.h>

#include <cstdio>
#include <memory>

namespace reel::optim {

/// A run's figures, as JSON lines and as TensorBoard's events.
class RunLog {
 public:
  /// In bytes.
  struct Sizes {
    uint64_t lines = 0;
    uint64_t events = 0;
  };

  /// Drops what lies past `sizes`: a resumed run writes those steps again.
  RunLog(const std::string& folder, const Sizes& sizes, const std::map<std::string, std::string>& settings);

  /// `kind` is "train" or "dev".
  void write(const std::string& kind, const Progress& progress, double seconds, const Figures& figures);

  /// Waits until all is on the disk.
  Sizes sync();

 private:
  struct File {
    File(std::string path, uint64_t most);
    void append(std::string_view bytes);
    void check(bool succeeded) const;

    std::string path;
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream;
    uint64_t size = 0;
  };

  File lines_, events_;
};

}  // namespace reel::optim
