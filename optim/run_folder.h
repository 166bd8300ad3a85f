#pragma once

#include <reel/core/precision.h>

#include <map>
#include <string>

namespace reel::optim {

/// Where a checkpoint stands, and how it was being trained.
struct SavedRun {
  int64_t step = 0;
  int64_t epochs = 0;  ///< these two as in its `FitOptions`
  int64_t steps = 0;
  int ranks = 1;
  int threads = 0;
  Precision precision = Precision::f32;
  std::map<std::string, std::string> settings{};  ///< the task's, and some of `FitOptions`
};

/// The folder where `fit` keeps a run: its checkpoint, log.jsonl, and event files for TensorBoard. With several ranks,
/// the first locks and writes it, and the others only read it.
class RunFolder {
 public:
  /// Makes the folder if needed, and locks it until this object or the process ends. Throws if another run holds the
  /// lock. On a file system without locks, that goes undetected.
  explicit RunFolder(std::string path);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  const std::string& path() const { return path_; }

  /// Throws if the folder was removed or replaced since, as another run may then be writing there.
  void check_is_held() const;

  /// Whether `fit` would continue a run here.
  bool has_checkpoint() const;

  /// Reads the checkpoint.
  SavedRun saved_run() const;

  /// Removes the checkpoint, so that `fit` starts afresh.
  void clear() const;

  /// The checkpoint is a safetensors file with the last weights under their own names, and all else under this prefix:
  /// `load(params, path, {.allow_extra = {RunFolder::state_prefix}})` reads them.
  static constexpr auto checkpoint_file = "checkpoint.safetensors";
  static constexpr auto state_prefix = "_fit";

 private:
  std::string path_;
  bool is_new_ = false;
  std::string held_path_;  // of the lock's file or, where there are no locks, of the folder
  int held_ = -1;
};

}  // namespace reel::optim
