#include <reel/optim/internal/best_weights.h>
#include <reel/optim/internal/run_files.h>

#include <algorithm>

namespace reel::optim {
namespace {

// These two apply where `FitOptions::save_every` is 0.
constexpr double seconds_between_saves = 300;  // unless a validation comes sooner
constexpr double least_work_per_save = 20;     // times as long as a save takes, to keep saving under 5% of the time

}  // namespace

RunFiles::Plan RunFiles::agree_on_plan() const {
  const bool has_checkpoint = folder_ && !options_.overwrite && folder_->has_checkpoint();
  std::string own;
  if (folder_) own = has_checkpoint ? "resumes" : "starts";
  const std::string first = all_gather(own)[0];
  if (first.empty()) return Plan::no_checkpoints;
  if (first != "resumes") return Plan::start_afresh;
  if (!has_checkpoint) throw Error("rank {} does not see {}; every host needs that folder", rank(), checkpoint_path());
  return Plan::resume;
}

std::string RunFiles::checkpoint_path() const {
  return folder_ ? fmt::format("{}/{}", folder_->path(), RunFolder::checkpoint_file) : "";
}

void RunFiles::open() {
  if (!folder_ || rank() != 0) return;
  folder_->check_is_held();
  if (state_.log.log_bytes == 0) RunLog::check_is_replaceable(folder_->path());
  if (options_.overwrite) {
    // The checkpoint goes first, so that an interrupted removal does not leave half a run to resume.
    std::vector<std::string> names = task_.files;
    names.insert(names.begin(), RunFolder::checkpoint_file);
    removed_.remove(folder_->path(), names);
  }
  log_.emplace(folder_->path(), state_.log, state_.step + 1, state_.settings);
}

bool RunFiles::is_save_due() const {
  if (options_.save_every > 0) return state_.step % options_.save_every == 0;
  const bool has_just_validated = state_.validated == state_.step;
  const double interval = has_just_validated ? 0 : seconds_between_saves;
  return since_save_.seconds() >= std::max(least_work_per_save * seconds_to_save_, interval);
}

void RunFiles::save(const NamedTensors& result, double seconds) {
  if (log_) {
    folder_->check_is_held();
    state_.seconds = seconds;
    state_.log = log_->sync();
    save_checkpoint(checkpoint_path(), params_, optimizer_, task_.state, state_);
    removed_.pass_modes_on();
  }
  assign_weights(params_, result);
  if (log_) folder_->check_is_held();
  if (task_.save && rank() == 0) task_.save();
  removed_.pass_modes_on();
}

void RunFiles::save_and_go_on(const NamedTensors& result, double seconds) {
  const Stopwatch saving;
  const NamedTensors current = copy_weights(params_);
  // This checkpoint has no last loss: an extra call of the loss, at a moment that the clock chose, could change the
  // run.
  state_.landmarks.last_loss.reset();
  save(result, seconds);
  assign_weights(params_, current);
  seconds_to_save_ = saving.seconds();
  since_save_ = {};
}

}  // namespace reel::optim
