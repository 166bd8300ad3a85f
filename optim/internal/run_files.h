#pragma once

#include <reel/optim/internal/checkpoint.h>
#include <reel/optim/internal/removed_files.h>
#include <reel/optim/internal/stopwatch.h>

namespace reel::optim {

/// What a run writes, and when: its log, its checkpoints, and the task's own files. Only the first rank writes. Without
/// a folder, there are only the task's files.
class RunFiles {
 public:
  RunFiles(const RunFolder* folder, const ParameterStore& params, const Optimizer& optimizer,
           const Task<detail::LazyLoss>& task, const FitOptions& options, RunState& state)
      : folder_(folder), params_(params), optimizer_(optimizer), task_(task), options_(options), state_(state) {}

  enum class Plan { no_checkpoints, start_afresh, resume };

  /// What the first rank's folder calls for. Every rank must call it.
  Plan agree_on_plan() const;

  /// Empty without a folder.
  std::string checkpoint_path() const;

  /// Opens the log and, under `FitOptions::overwrite`, removes the earlier run. So call it after all other checks.
  void open();

  /// Whether this rank writes a log and checkpoints.
  bool is_open() const { return log_.has_value(); }

  /// It must be open.
  RunLog& log() { return *log_; }

  bool is_save_due() const;

  /// Checkpoints the run as it stands, after `seconds` of training. Then assigns `result`, which may be empty, to the
  /// parameters, and has the task save them.
  void save(const NamedTensors& result, double seconds);

  /// The same in the middle of a run: it puts the current weights back afterwards.
  void save_and_go_on(const NamedTensors& result, double seconds);

 private:
  const RunFolder* folder_;
  const ParameterStore& params_;
  const Optimizer& optimizer_;
  const Task<detail::LazyLoss>& task_;
  const FitOptions& options_;
  RunState& state_;
  RemovedFiles removed_;
  std::optional<RunLog> log_;
  Stopwatch since_save_;
  double seconds_to_save_ = 0;  // how long the last save took
};

}  // namespace reel::optim
