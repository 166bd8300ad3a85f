#include <reel/core/creation.h>
#include <reel/core/internal/hash.h>
#include <reel/core/internal/old_values.h>
#include <reel/core/mode.h>
#include <reel/core/tape.h>
#include <reel/core/threads.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/shape.h>
#include <reel/optim/data_parallel.h>
#include <reel/optim/internal/checkpoint.h>
#include <reel/optim/internal/link.h>
#include <reel/optim/internal/removed_files.h>

#include <algorithm>
#include <chrono>
#include <cmath>

namespace reel::optim {
namespace {

using Clock = std::chrono::steady_clock;
using detail::LazyLoss;

double seconds_since(Clock::time_point time) { return std::chrono::duration<double>(Clock::now() - time).count(); }

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

FitOptions checked(const FitOptions& o) {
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

NamedTensors weights_of(const ParameterStore& params) {
  NamedTensors weights;
  for (const Parameter& p : params.state()) weights[p.name] = clone(detach(p.value));
  return weights;
}

void assign(const ParameterStore& params, const NamedTensors& weights) {
  for (const auto& [name, x] : weights) params[name].assign(x);
}

NamedTensors mean_of(const std::vector<Kept>& kept) {
  NamedTensors mean = kept[0].weights;
  for (auto& [name, x] : mean) {
    if (!is_floating(x.dtype())) continue;  // a count stays that of the best
    for (size_t i = 1; i < kept.size(); ++i) x += kept[i].weights.at(name);
    x /= std::ssize(kept);
  }
  return mean;
}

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

class Run {
 public:
  Run(const ParameterStore& params, Optimizer& optimizer, const Task<LazyLoss>& task, const FitOptions& options,
      const RunFolder* folder)
      : params_(params),
        optimizer_(optimizer),
        task_(task),
        options_(checked(options)),
        folder_(folder),
        parallel_(params) {
    check_direction(task);
    std::map<std::string, std::string> settings = task.settings;
    settings.insert({{"seed", std::to_string(options.seed)},
                     {"accumulate", std::to_string(options.accumulate)},
                     {"validate_every", std::to_string(options.validate_every)},
                     {"average", std::to_string(options.average)},
                     {"metric", task.validate ? task.metric : "none"},
                     {"maximize", fmt::format("{}", task.maximize.value)}});
    state_.settings = settings;
    if (folder) checkpoint_ = fmt::format("{}/{}", folder->path(), RunFolder::checkpoint_file);
    const bool has_checkpoint = folder && !options.overwrite && folder->has_checkpoint();
    const std::string plan = all_gather(has_checkpoint ? "resumes" : folder ? "starts" : "")[0];  // the first rank's
    keeps_checkpoints_ = !plan.empty();
    if (plan == "resumes") {
      if (!has_checkpoint) throw Error("rank {} does not see {}; every host needs that folder", rank(), checkpoint_);
      resume();
    }
    state_.epochs = options.epochs;
    state_.steps = options.steps;
    state_.ranks = num_ranks();
    state_.threads = num_threads();
    state_.precision = precision();
    earlier_seconds_ = state_.seconds;
    draw_batches();
    settings.insert({{"epochs", std::to_string(options.epochs)},
                     {"steps", std::to_string(options.steps)},
                     {"patience", std::to_string(options.patience)},
                     {"the checkpoint's step", std::to_string(state_.step)}});
    check_agreement(settings);
    if (state_.step == 0 && keeps_checkpoints_) {
      state_.landmarks = {optimizer.settings(), optimizer.lr(), checksum_of(params), Probe(task, batches_[0]).loss()};
    }
    if (folder && rank() == 0) open_folder();
  }

  FitReport go() {
    while (!is_over()) {
      const Figures reasons = all_sum({{"asked", options_.should_pause && options_.should_pause()},
                                       {"late", options_.seconds > 0 && seconds_since(began_) >= options_.seconds}});
      if (reasons.at("asked") > 0) return pause(Ending::paused);
      if (reasons.at("late") > 0) return pause(Ending::out_of_time);
      if (is_epoch_over()) {
        ++state_.epoch;
        state_.batch = 0;
        draw_batches();
      }
      step();
      if (is_validation_due()) validate();
      if (log_ && !is_over() && is_save_due()) save_and_go_on();
    }
    return finish();
  }

 private:
  /// Of the first batch of the first epoch. Any batches that were drawn before may then be stale.
  Probe probe() const {
    Generator generator = generator_for("epoch", 1);
    std::vector<LazyLoss> batches = task_.batches(generator);
    if (batches.empty()) throw Error("fit: epoch 1 has no batches");
    return {task_, std::move(batches[0])};
  }

  void open_folder() {
    folder_->check_is_held();
    if (state_.log.log_bytes == 0) RunLog::check_is_replaceable(folder_->path());
    if (options_.overwrite) {
      // The checkpoint goes first: what is left of a removal that was cut short is then no run to resume.
      std::vector<std::string> names = task_.files;
      names.insert(names.begin(), RunFolder::checkpoint_file);
      removed_.remove(folder_->path(), names);
    }
    log_.emplace(folder_->path(), state_.log, state_.step + 1, state_.settings);
  }

  /// Callbacks may change the rate, or the loss.
  bool has_callbacks() const { return options_.on_step || options_.on_validation; }

  void check_same_lr(const Checkpoint& checkpoint) const {
    const double asked = optimizer_.lr(), last = checkpoint.lr().value_or(asked);
    const std::optional<double> first = checkpoint.state().landmarks.first_lr;
    if (asked == first || asked == last || (!first && has_callbacks())) return;
    throw Error(
        "cannot resume from {}: that run has lr = {}, but this one {}. To go on at another rate, give the optimizer a "
        "schedule; to start afresh, call folder.clear()",
        checkpoint_, first.value_or(last), asked);
  }

  void resume() {
    const Checkpoint checkpoint(checkpoint_);
    checkpoint.check_same(state_.settings, optimizer_);
    check_same_lr(checkpoint);
    const Landmarks& landmarks = checkpoint.state().landmarks;
    const bool has_same_ranks = checkpoint.state().ranks == num_ranks();  // or the batch would be cut in other ways
    const Probe first_batch = probe();

    // A program that starts as that run did must get its first loss. Any other can only be held to the last.
    const bool starts_alike = has_same_ranks && landmarks.first_loss && landmarks.first_weights == checksum_of(params_);
    const bool has_first_loss = starts_alike && first_batch.reproduces(*landmarks.first_loss);
    const bool checks_last_loss = has_same_ranks && landmarks.last_loss && !(has_first_loss && has_callbacks());
    if (starts_alike && !has_first_loss && !checks_last_loss) refuse_other_task();

    std::optional<Snapshot> before;
    if (checks_last_loss) before.emplace(params_, optimizer_, task_.state);
    state_ = checkpoint.load(params_, optimizer_, task_.state);
    resumed_at_ = state_.step;
    if (!checks_last_loss || first_batch.reproduces(*landmarks.last_loss)) return;
    before->restore();
    refuse_other_task();
  }

  [[noreturn]] void refuse_other_task() const {
    throw Error(
        "cannot resume from {}: the first batch has another loss than it had in that run, so the data, the labels or "
        "the loss differ. To start afresh, call folder.clear() or choose another folder",
        checkpoint_);
  }

  bool is_epoch_over() const { return state_.batch >= std::ssize(batches_); }

  bool is_complete() const {
    const int64_t whole_epochs = state_.epoch - (is_epoch_over() ? 0 : 1);
    return (options_.steps > 0 && state_.step >= options_.steps) ||
           (options_.epochs > 0 && whole_epochs >= options_.epochs);
  }

  bool is_over() const { return is_complete() || (options_.patience > 0 && state_.since_best >= options_.patience); }

  bool is_validation_due() const {
    return is_complete() ||
           (options_.validate_every > 0 ? state_.step % options_.validate_every == 0 : is_epoch_over());
  }

  bool is_save_due() const {
    if (options_.save_every > 0) return state_.step % options_.save_every == 0;
    return seconds_since(saved_) >= std::max(20 * seconds_to_save_, state_.validated == state_.step ? 0.0 : 300.0);
  }

  double seconds() const { return earlier_seconds_ + seconds_since(began_); }

  Generator generator_for(std::string_view what, int64_t number) const {
    return Generator(hash_bytes(Generator(options_.seed)(), fmt::format("{} {}", what, number)));
  }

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

  void draw_batches() {
    Generator generator = generator_for("epoch", state_.epoch);
    batches_.clear();
    batches_ = task_.batches(generator);
    if (batches_.empty()) throw Error("fit: epoch {} has no batches", state_.epoch);
    check_agreement({{"the number of batches", std::to_string(batches_.size())}});
  }

  /// The gradients of the next batches, as if they were one.
  Gradients next_gradients() {
    Generator generator = generator_for(rank() == 0 ? "step" : fmt::format("rank {} step", rank()), state_.step);
    const Training training(generator);
    for (int64_t left = std::min(options_.accumulate, std::ssize(batches_) - state_.batch);; --left) {
      Tape tape;
      const Loss loss = task_.loss(batches_[state_.batch++]);
      count_in(loss);
      if (left == 1) return parallel_.backward(tape, loss.value, loss.weight);
      parallel_.accumulate(tape, loss.value, loss.weight);
    }
  }

  void count_in(const Loss& loss) {
    const auto add = [&](const std::string& name, const Tensor& x) {
      if (loss.weight > 0 && std::isfinite(x.item<double>())) of_step_.add(name, x.item<double>(), loss.weight);
    };
    add("loss", loss.value);
    for (const auto& [name, term] : loss.terms) add(name, term);
    weight_of_step_ += loss.weight;
  }

  void count_in_all_ranks() {
    const Means own = std::exchange(of_step_, {}), all{all_sum(own.sums), all_sum(own.weights)};
    for (const auto& [name, mean] : all.means()) {
      state_.since_log.add(name, mean, all.weights.at(name));
      if (name == "loss") state_.since_validation.add(name, mean, all.weights.at(name));
    }
    state_.weight += all_sum({{"weight", std::exchange(weight_of_step_, 0)}}).at("weight");
  }

  void step() {
    const Gradients gradients = next_gradients();
    count_in_all_ranks();
    const StepReport report = optimizer_.step(gradients);
    ++state_.step;
    if (is_complete() &&
        2 * optimizer_.skipped_steps() > optimizer_.steps()) {  // in a run too short for `step` to judge
      throw Error("training has diverged: {} of {} steps had a gradient that was not finite; try a lower learning rate",
                  optimizer_.skipped_steps(), optimizer_.steps());
    }
    if (log_ && (state_.step % options_.log_every == 0 || is_validation_due())) {
      Figures figures = std::exchange(state_.since_log, {}).means();
      figures.insert({{"lr", report.lr}, {"grad_norm", report.grad_norm}, {"skipped", optimizer_.skipped_steps()}});
      log_->write("train", progress(), seconds(), figures);
    }
    if (options_.on_step) options_.on_step(progress());
  }

  /// Of the parameters as they stand.
  Figures measure() const {
    broadcast(params_);  // each rank has kept buffers of its own
    if (!task_.validate) return {};
    const NoGrad no_grad;
    const Evaluation evaluation;
    Figures figures = task_.validate();
    if (!figures.contains(task_.metric)) throw Error("fit: validation gave no figure named '{}'", task_.metric);
    return all_sum(rank() == 0 ? figures : Figures());
  }

  double cost_of(const Figures& figures) const {
    if (!task_.validate) return -static_cast<double>(state_.step);
    return task_.maximize ? -figures.at(task_.metric) : figures.at(task_.metric);
  }

  std::optional<double> metric_of(double cost) const {
    return task_.validate ? std::optional(task_.maximize ? -cost : cost) : std::nullopt;
  }

  bool beats_best(double cost) const {
    return std::isfinite(cost) && (state_.kept.empty() || cost < state_.kept[0].cost);
  }

  void validate() {
    const Figures figures = measure();
    const double cost = cost_of(figures);
    const Validation validation{progress(), figures, beats_best(cost)};
    // Of equals the later is kept, having trained longer, but it does not renew the patience.
    const auto place = std::ranges::lower_bound(state_.kept, cost, {}, &Kept::cost);
    if (std::isfinite(cost) && place - state_.kept.begin() < options_.average) {
      state_.kept.insert(place, {state_.step, cost, weights_of(params_)});
      if (std::ssize(state_.kept) > options_.average) state_.kept.pop_back();
    }
    state_.since_best = validation.best ? 0 : state_.since_best + 1;
    state_.validated = state_.step;
    state_.since_validation = {};
    if (log_ && task_.validate) log_->write("dev", validation.progress, seconds(), figures);
    if (options_.on_validation) options_.on_validation(validation);
  }

  /// Checkpoints the run as it stands, then moves the parameters to `result`, if there is one, for the task to save.
  void save(const NamedTensors& result) {
    if (log_) {
      folder_->check_is_held();
      state_.seconds = seconds();
      state_.log = log_->sync();
      save_checkpoint(checkpoint_, params_, optimizer_, task_.state, state_);
      removed_.pass_modes_on();
    }
    assign(params_, result);
    if (log_) folder_->check_is_held();
    if (task_.save && rank() == 0) task_.save();
    removed_.pass_modes_on();
  }

  bool has_best() const { return task_.validate && !state_.kept.empty(); }

  void save_and_go_on() {
    const Clock::time_point start = Clock::now();
    const NamedTensors current = weights_of(params_);
    // It has no last loss: one more call of the loss, at a moment that the clock chose, could change the run.
    state_.landmarks.last_loss.reset();
    save(has_best() ? state_.kept[0].weights : NamedTensors());
    assign(params_, current);
    seconds_to_save_ = seconds_since(start);
    saved_ = Clock::now();
  }

  void save_at_the_end(const NamedTensors& result) {
    if (keeps_checkpoints_) {
      broadcast(params_);  // the checkpoint will hold the first rank's buffers
      state_.landmarks.last_loss = probe().loss();
    }
    save(result);
  }

  /// Of some weights. The parameters end as they began.
  double cost_at(const NamedTensors& weights) const {
    const NamedTensors last = weights_of(params_);
    assign(params_, weights);
    const double cost = cost_of(measure());
    assign(params_, last);
    return cost;
  }

  /// A figure from before the run was resumed is measured again, in case validation has changed.
  double cost_now(const Kept& kept) const {
    return task_.validate && kept.step <= resumed_at_ ? cost_at(kept.weights) : kept.cost;
  }

  /// Nothing here enters the state, or a paused run would differ from a whole one.
  FitReport pause(Ending ending) {
    FitReport report{ending, progress(), {state_.step}, {}};
    bool use_best = has_best();
    if (ending == Ending::out_of_time && state_.validated < state_.step) {
      const double cost = cost_of(measure());
      report.metric = metric_of(cost);
      use_best = use_best && !beats_best(cost);
    }
    if (use_best) {
      report.kept = {state_.kept[0].step};
      report.metric = metric_of(cost_now(state_.kept[0]));
    }
    save_at_the_end(use_best ? state_.kept[0].weights : NamedTensors());
    return report;
  }

  FitReport finish() {
    if (state_.validated < state_.step) validate();  // a resumed run that was told to be shorter
    if (state_.kept.empty()) throw Error("training has diverged: no validation gave a finite {}", task_.metric);
    const Kept& best = state_.kept[0];
    const double best_cost = cost_now(best);
    FitReport report{
        is_complete() ? Ending::complete : Ending::out_of_patience, progress(), {best.step}, metric_of(best_cost)};
    NamedTensors result = best.weights;
    if (state_.kept.size() > 1) {
      const NamedTensors mean = mean_of(state_.kept);
      const double cost = cost_at(mean);
      if (cost <= best_cost) {
        result = mean;
        report.metric = metric_of(cost);
        report.kept.resize(state_.kept.size());
        std::ranges::transform(state_.kept, report.kept.begin(), &Kept::step);
        std::ranges::sort(report.kept);
      }
    }
    save_at_the_end(result);
    return report;
  }

  const ParameterStore& params_;
  Optimizer& optimizer_;
  const Task<LazyLoss>& task_;
  const FitOptions options_;
  const RunFolder* folder_;
  DataParallel parallel_;
  RunState state_;
  Means of_step_;  // this rank's
  double weight_of_step_ = 0;
  std::vector<LazyLoss> batches_;
  bool keeps_checkpoints_ = false;  // the first rank does
  std::string checkpoint_;
  int64_t resumed_at_ = 0;
  RemovedFiles removed_;
  std::optional<RunLog> log_;  // with a folder, on the first rank
  Clock::time_point began_ = Clock::now(), saved_ = began_;
  double earlier_seconds_ = 0, seconds_to_save_ = 0;
};

}  // namespace

FitReport detail::fit(ParameterStore& params, Optimizer& optimizer, const Task<LazyLoss>& task,
                      const FitOptions& options, const RunFolder* folder) {
  FitReport report = Run(params, optimizer, task, options, folder).go();
  all_gather({});  // no rank goes on before the files are written
  return report;
}

}  // namespace reel::optim
