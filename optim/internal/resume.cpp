#include <reel/core/internal/old_values.h>
#include <reel/optim/internal/resume.h>

namespace reel::optim {
namespace {

/// A model and its optimizer as they are now, to go back to.
class Snapshot {
 public:
  Snapshot(const ParameterStore& params, Optimizer& optimizer, const NamedTensors& task_state)
      : optimizer_(optimizer), optimizer_state_(optimizer.state()) {
    for (const Parameter& p : params.state()) values_.emplace_back(p.value);
    for (const auto& [name, x] : task_state) values_.emplace_back(x);
  }

  void restore() const {
    for (const reel::detail::OldValue& value : values_) value.write_back();
    optimizer_.load_state(optimizer_state_);
  }

 private:
  Optimizer& optimizer_;
  NamedTensors optimizer_state_;
  std::vector<reel::detail::OldValue> values_;
};

/// The rate must be the one that the saved run began with, or the one that it had reached.
void check_same_lr(const Checkpoint& checkpoint, double asked, bool has_callbacks) {
  const double last = checkpoint.lr().value_or(asked);
  const std::optional<double> first = checkpoint.state().landmarks.first_lr;
  if (asked == first || asked == last || (!first && has_callbacks)) return;
  throw Error(
      "cannot resume from {}: that run has lr = {}, but this one {}. To go on at another rate, give the optimizer a "
      "schedule; to start afresh, call folder.clear()",
      checkpoint.path(), first.value_or(last), asked);
}

[[noreturn]] void refuse_other_task(const Checkpoint& checkpoint) {
  throw Error(
      "cannot resume from {}: the first batch has another loss than it had in that run, so the data, the labels or "
      "the loss differ. To start afresh, call folder.clear() or choose another folder",
      checkpoint.path());
}

}  // namespace

RunState resume_run(const std::string& path, const std::map<std::string, std::string>& settings,
                    const ParameterStore& params, Optimizer& optimizer, const Task<detail::LazyLoss>& task,
                    const FitOptions& options) {
  const bool has_callbacks = options.on_step || options.on_validation;  // which may change the rate, or the loss
  const Checkpoint checkpoint(path);
  checkpoint.check_same(settings, optimizer);
  check_same_lr(checkpoint, optimizer.lr(), has_callbacks);

  // The task is recognised by the loss of its first batch. Another number of ranks would split that batch differently.
  const Landmarks& landmarks = checkpoint.state().landmarks;
  const bool has_same_ranks = checkpoint.state().ranks == num_ranks();
  const Probe first_batch = probe_first_batch(task, options.seed);

  // Before loading: a program that starts from the same weights as the saved run should get the same first loss.
  const bool starts_alike = has_same_ranks && landmarks.first_loss && landmarks.first_weights == checksum_of(params);
  const bool has_first_loss = starts_alike && first_batch.reproduces(*landmarks.first_loss);
  const bool checks_last_loss = has_same_ranks && landmarks.last_loss && !(has_first_loss && has_callbacks);
  if (starts_alike && !has_first_loss && !checks_last_loss) refuse_other_task(checkpoint);
  if (!checks_last_loss) return checkpoint.load(params, optimizer, task.state);

  // After loading: the saved weights must give the saved last loss, or the loading is undone.
  const Snapshot before(params, optimizer, task.state);
  RunState state = checkpoint.load(params, optimizer, task.state);
  if (!first_batch.reproduces(*landmarks.last_loss)) {
    before.restore();
    refuse_other_task(checkpoint);
  }
  return state;
}

}  // namespace reel::optim
