// The training loop. Its other jobs are in internal/: best_weights.h, resume.h and run_files.h.
#include <reel/core/mode.h>
#include <reel/core/tape.h>
#include <reel/core/threads.h>
#include <reel/optim/data_parallel.h>
#include <reel/optim/internal/best_weights.h>
#include <reel/optim/internal/generators.h>
#include <reel/optim/internal/link.h>
#include <reel/optim/internal/resume.h>
#include <reel/optim/internal/run_files.h>
#include <reel/optim/internal/stopwatch.h>

#include <algorithm>
#include <cmath>

namespace reel::optim {
namespace {

using detail::LazyLoss;
using RunSettings = std::map<std::string, std::string>;

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

FitOptions checked_options(const FitOptions& o) {
  if (o.epochs <= 0 && o.steps <= 0) throw Error("fit: it needs a number of epochs or of steps");
  if (std::min({o.accumulate, o.average, o.log_every}) < 1) {
    throw Error("fit: accumulate, average and log_every must be positive, not {}, {} and {}", o.accumulate, o.average,
                o.log_every);
  }
  if (std::min({o.epochs, o.steps, o.validate_every, o.patience, o.save_every}) < 0 || !(o.seconds >= 0)) {
    throw Error("fit: epochs, steps, validate_every, patience, save_every and seconds cannot be negative");
  }
  return o;
}

void check_direction(const Task<LazyLoss>& task) {
  if (!task.validate || task.maximize.is_stated || task.metric.find("loss") != std::string::npos) return;
  throw Error("fit: say which way the metric '{}' is better: add .maximize = true to the task, or .maximize = false",
              task.metric);
}

/// What must not change when the run is resumed.
RunSettings fixed_settings(const Task<LazyLoss>& task, const FitOptions& options) {
  RunSettings settings = task.settings;
  settings.insert({{"seed", std::to_string(options.seed)},
                   {"accumulate", std::to_string(options.accumulate)},
                   {"validate_every", std::to_string(options.validate_every)},
                   {"average", std::to_string(options.average)},
                   {"metric", task.validate ? task.metric : "none"},
                   {"maximize", fmt::format("{}", task.maximize.value)}});
  return settings;
}

/// One call of `fit`. Every rank makes one, and they all take the same steps in the same order.
class Run {
 public:
  Run(const ParameterStore& params, Optimizer& optimizer, const Task<LazyLoss>& task, const FitOptions& options,
      const RunFolder* folder)
      : params_(params),
        optimizer_(optimizer),
        task_(task),
        options_(checked_options(options)),
        parallel_(params),
        best_(params, task, options_.average, state_),
        files_(folder, params, optimizer, task, options_, state_) {
    check_direction(task);
    const RunSettings settings = fixed_settings(task, options);
    start_or_resume(settings);
    record_length_and_machine();
    draw_batches();
    check_ranks_agree(settings);
    if (state_.step == 0 && keeps_checkpoints_) record_first_landmarks();
    files_.open();
  }

  FitReport train() {
    while (!is_over()) {
      if (const std::optional<Ending> reason = reason_to_pause()) return pause(*reason);
      if (is_epoch_over()) begin_next_epoch();
      step();
      if (is_validation_due()) validate();
      if (files_.is_open() && !is_over() && files_.is_save_due()) files_.save_and_go_on(best_.so_far(), seconds());
    }
    return finish();
  }

 private:
  // The start.

  void start_or_resume(const RunSettings& settings) {
    state_.settings = settings;
    const RunFiles::Plan plan = files_.agree_on_plan();
    keeps_checkpoints_ = plan != RunFiles::Plan::no_checkpoints;
    if (plan != RunFiles::Plan::resume) return;
    state_ = resume_run(files_.checkpoint_path(), settings, params_, optimizer_, task_, options_);
    best_.note_resumed();
    earlier_seconds_ = state_.seconds;
  }

  /// These may change when a run is resumed.
  void record_length_and_machine() {
    state_.epochs = options_.epochs;
    state_.steps = options_.steps;
    state_.ranks = num_ranks();
    state_.threads = num_threads();
    state_.precision = precision();
  }

  void check_ranks_agree(RunSettings settings) const {
    settings.insert({{"epochs", std::to_string(options_.epochs)},
                     {"steps", std::to_string(options_.steps)},
                     {"patience", std::to_string(options_.patience)},
                     {"the checkpoint's step", std::to_string(state_.step)}});
    check_agreement(settings);
  }

  void record_first_landmarks() {
    state_.landmarks = {optimizer_.settings(), optimizer_.lr(), checksum_of(params_), Probe(task_, batches_[0]).loss()};
  }

  // Where the run stands.

  bool is_epoch_over() const { return state_.batch >= std::ssize(batches_); }

  bool is_complete() const {
    const int64_t whole_epochs = state_.epoch - (is_epoch_over() ? 0 : 1);
    return (options_.steps > 0 && state_.step >= options_.steps) ||
           (options_.epochs > 0 && whole_epochs >= options_.epochs);
  }

  bool is_over() const { return is_complete() || (options_.patience > 0 && state_.since_best >= options_.patience); }

  bool is_validation_due() const {
    if (is_complete()) return true;
    return options_.validate_every > 0 ? state_.step % options_.validate_every == 0 : is_epoch_over();
  }

  bool has_unvalidated_steps() const { return state_.validated < state_.step; }

  /// If any rank has a reason, they all pause.
  std::optional<Ending> reason_to_pause() const {
    const bool is_asked = options_.should_pause && options_.should_pause();
    const bool is_late = options_.seconds > 0 && this_call_.seconds() >= options_.seconds;
    const Figures votes = all_sum({{"asked", is_asked}, {"late", is_late}});
    if (votes.at("asked") > 0) return Ending::paused;
    if (votes.at("late") > 0) return Ending::out_of_time;
    return std::nullopt;
  }

  /// Of the whole run, including the time before it was resumed.
  double seconds() const { return earlier_seconds_ + this_call_.seconds(); }

  Progress progress() const {
    const int64_t per_epoch = divide_up(std::ssize(batches_), options_.accumulate);
    int64_t steps = options_.epochs > 0 ? options_.epochs * per_epoch : options_.steps;
    if (options_.steps > 0) steps = std::min(steps, options_.steps);
    return {.epoch = state_.epoch,
            .epochs = divide_up(steps, per_epoch),
            .step = state_.step,
            .steps = steps,
            .skipped = optimizer_.skipped_steps(),
            .weight = state_.weight,
            .loss = state_.since_validation.means()["loss"]};
  }

  // Epochs and steps.

  void begin_next_epoch() {
    ++state_.epoch;
    state_.batch = 0;
    draw_batches();
  }

  void draw_batches() {
    Generator generator = epoch_generator(options_.seed, state_.epoch);
    batches_.clear();
    batches_ = task_.batches(generator);
    if (batches_.empty()) throw Error("fit: epoch {} has no batches", state_.epoch);
    check_agreement({{"the number of batches", std::to_string(batches_.size())}});
  }

  void step() {
    const Gradients gradients = next_gradients();
    sum_losses_over_ranks();
    const StepReport report = optimizer_.step(gradients);
    ++state_.step;
    if (is_complete()) check_most_steps_were_finite();
    if (files_.is_open() && (state_.step % options_.log_every == 0 || is_validation_due())) log_step(report);
    if (options_.on_step) options_.on_step(progress());
  }

  /// The gradients of the next `accumulate` batches, as if they were one.
  Gradients next_gradients() {
    Generator generator = step_generator(options_.seed, state_.step);
    const Training training(generator);
    for (int64_t left = std::min(options_.accumulate, std::ssize(batches_) - state_.batch);; --left) {
      const LazyLoss& batch = batches_[state_.batch];
      ++state_.batch;
      Tape tape;
      const Loss loss = task_.loss(batch);
      record_loss(loss);
      if (left == 1) return parallel_.backward(tape, loss.value, loss.weight);
      parallel_.accumulate(tape, loss.value, loss.weight);
    }
  }

  void record_loss(const Loss& loss) {
    const auto add = [&](const std::string& name, const Tensor& x) {
      if (loss.weight > 0 && std::isfinite(x.item<double>())) step_losses_.add(name, x.item<double>(), loss.weight);
    };
    add("loss", loss.value);
    for (const auto& [name, term] : loss.terms) add(name, term);
    step_weight_ += loss.weight;
  }

  /// Moves this step's losses, from every rank, into the running means.
  void sum_losses_over_ranks() {
    const Means own = std::exchange(step_losses_, {});
    const Means all{all_sum(own.sums), all_sum(own.weights)};
    for (const auto& [name, mean] : all.means()) {
      state_.since_log.add(name, mean, all.weights.at(name));
      if (name == "loss") state_.since_validation.add(name, mean, all.weights.at(name));
    }
    const double own_weight = std::exchange(step_weight_, 0);
    state_.weight += all_sum({{"weight", own_weight}}).at("weight");
  }

  /// For a run that is too short for the optimizer's own checks.
  void check_most_steps_were_finite() const {
    if (2 * optimizer_.skipped_steps() <= optimizer_.steps()) return;
    throw Error("training has diverged: {} of {} steps had a gradient that was not finite; try a lower learning rate",
                optimizer_.skipped_steps(), optimizer_.steps());
  }

  void log_step(const StepReport& report) {
    Figures figures = std::exchange(state_.since_log, {}).means();
    figures.insert({{"lr", report.lr}, {"grad_norm", report.grad_norm}, {"skipped", optimizer_.skipped_steps()}});
    files_.log().write("train", progress(), seconds(), figures);
  }

  void validate() {
    const Figures figures = best_.measure();
    const bool is_best = best_.consider(figures);
    const Validation validation{progress(), figures, is_best};
    state_.since_best = is_best ? 0 : state_.since_best + 1;
    state_.validated = state_.step;
    state_.since_validation = {};
    if (files_.is_open() && task_.validate) files_.log().write("dev", validation.progress, seconds(), figures);
    if (options_.on_validation) options_.on_validation(validation);
  }

  // The end.

  FitReport pause(Ending reason) {
    const bool try_current = reason == Ending::out_of_time && has_unvalidated_steps();
    return end_with(reason, best_.choose_at_pause(try_current));
  }

  FitReport finish() {
    if (has_unvalidated_steps()) validate();  // a resumed run that was told to be shorter
    return end_with(is_complete() ? Ending::complete : Ending::out_of_patience, best_.choose_at_end());
  }

  /// Saves the run, and leaves the chosen weights in the parameters.
  FitReport end_with(Ending ending, const ChosenWeights& chosen) {
    FitReport report{ending, progress(), chosen.steps, chosen.metric};
    if (keeps_checkpoints_) {
      broadcast(params_);  // the checkpoint will hold the first rank's buffers
      state_.landmarks.last_loss = probe_first_batch(task_, options_.seed).loss();
    }
    files_.save(chosen.weights, seconds());
    return report;
  }

  const ParameterStore& params_;
  Optimizer& optimizer_;
  const Task<LazyLoss>& task_;
  const FitOptions options_;
  DataParallel parallel_;
  RunState state_;
  std::vector<LazyLoss> batches_;  // of this epoch
  Means step_losses_;              // on this rank
  double step_weight_ = 0;         // on this rank
  BestWeights best_;
  RunFiles files_;
  bool keeps_checkpoints_ = false;  // true on every rank if the first has a folder
  Stopwatch this_call_;
  double earlier_seconds_ = 0;
};

}  // namespace

FitReport detail::fit(ParameterStore& params, Optimizer& optimizer, const Task<LazyLoss>& task,
                      const FitOptions& options, const RunFolder* folder) {
  FitReport report = Run(params, optimizer, task, options, folder).train();
  all_gather({});  // no rank goes on before the files are written
  return report;
}

}  // namespace reel::optim
