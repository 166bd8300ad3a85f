#pragma once

#include <reel/core/random.h>
#include <reel/core/stated.h>
#include <reel/optim/optimizer.h>
#include <reel/optim/ranks.h>
#include <reel/optim/run_folder.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

// The training loop, for any model.
namespace reel::optim {

using Figures = std::map<std::string, double>;

struct Loss {
  Tensor value;          ///< what is minimised: a mean over the batch
  double weight = 1;     ///< how many items that mean is over, such as the number of tokens
  NamedTensors terms{};  ///< its parts, or any other means, for the log
};

/// What to learn. A batch is best something light, such as the positions of its examples.
template <class Batch>
struct Task {
  /// One epoch's batches. They must depend on the generator alone, since a resumed run asks for them again.
  std::function<std::vector<Batch>(Generator&)> batches;
  std::function<Loss(const Batch&)> loss;

  /// Runs outside training mode. Every rank runs it, and the first rank's figures are used. Without it, later weights
  /// count as better.
  std::function<Figures()> validate{};
  std::string metric = "loss";  ///< the figure that decides which weights are best
  Stated<bool> maximize{};      ///< true or false. Only a metric with "loss" in its name may leave it out

  /// Saves the model. It runs after each checkpoint, on the first rank only. During the call, the parameters hold the
  /// weights that the run would end with if it stopped now.
  std::function<void()> save{};

  /// Whatever must not change when the run is resumed, by name.
  std::map<std::string, std::string> settings{};

  /// Other tensors that change during the run, such as a moving average. They are checkpointed, and restored in place.
  NamedTensors state{};

  /// Cuts a batch into at most `count` parts, one for each rank. Only a run on several ranks needs it.
  std::function<std::vector<Batch>(const Batch&, int count)> split{};

  /// The names of the files that `save` writes in the run's folder. `FitOptions::overwrite` removes them too.
  std::vector<std::string> files{};
};

struct Progress {
  int64_t epoch = 0;  ///< from 1
  int64_t epochs = 0;
  int64_t step = 0;  ///< done so far
  int64_t steps = 0;
  int64_t skipped = 0;  ///< steps whose gradient was not finite
  double weight = 0;    ///< of all the batches so far
  double loss = 0;      ///< the mean since the last validation
};

struct Validation {
  Progress progress;
  Figures figures;
  bool best = false;
};

struct FitOptions {
  int64_t epochs = 0;  ///< the run ends at `epochs` or `steps`, whichever comes first. 0 is no limit; set at least one
  int64_t steps = 0;
  int64_t accumulate = 1;      ///< batches in a step, whose gradients are averaged by their weights
  int64_t validate_every = 0;  ///< steps; 0 for each epoch. The last step is always validated
  int64_t patience = 0;        ///< ends the run after this many validations without a new best; 0 never does
  int64_t average = 1;         ///< ends with the mean of this many best weights, unless the best alone is better
  double seconds = 0;          ///< pauses the run once this call has lasted this long; 0 never does
  int64_t log_every = 50;      ///< steps

  /// Steps between checkpoints. With 0, there is one at each validation and at least every 5 minutes, as long as
  /// saving takes under 5% of the time. There is always one when the run ends or pauses.
  int64_t save_every = 0;
  uint64_t seed = 1;  ///< of the batches' order and of dropout

  /// Called before each step. If it returns true on any rank, all pause. Only a run with a folder can be resumed.
  std::function<bool()> should_pause{};
  std::function<void(const Progress&)> on_step{};
  std::function<void(const Validation&)> on_validation{};

  /// Starts afresh whatever the folder holds. The run that is there is removed only after all checks and a first loss.
  bool overwrite = false;
};

enum class Ending { complete, out_of_patience, out_of_time, paused };

struct FitReport {
  Ending ending = Ending::complete;
  Progress progress;
  std::vector<int64_t> kept;     ///< the parameters now hold the mean of the weights at these steps
  std::optional<double> metric;  ///< of those weights, if they were validated
};

namespace detail {

/// The loss of this rank's part of a batch. If the rank gets no part, `Loss::value` is undefined.
template <class Batch>
Loss own_loss(const Task<Batch>& task, const Batch& batch) {
  if (num_ranks() == 1) return task.loss(batch);
  if (!task.split) throw Error("fit: on several ranks, the task needs a `split`");
  const std::vector<Batch> parts = task.split(batch, num_ranks());
  if (std::ssize(parts) > num_ranks()) {
    throw Error("fit: `split` gave {} parts for {} ranks", parts.size(), num_ranks());
  }
  return rank() < std::ssize(parts) ? task.loss(parts[rank()]) : Loss{{}, 0};
}

/// A task's batch as a call that gives its loss.
using LazyLoss = std::function<Loss()>;
FitReport fit(ParameterStore& params, Optimizer& optimizer, const Task<LazyLoss>& task, const FitOptions& options,
              const RunFolder* folder);

}  // namespace detail

/// Trains, and leaves the best weights in `params`. With a folder, it writes checkpoints and logs there, and resumes
/// from a checkpoint that it finds; one from other settings or another task is an error. A resumed run ends with the
/// same bits as an uninterrupted one, given the same ranks, threads and precision.
template <class Batch>
FitReport fit(ParameterStore& params, Optimizer& optimizer, const Task<Batch>& task, const FitOptions& options,
              const RunFolder* folder = nullptr) {
  const auto batches = [&](Generator& generator) {
    std::vector<detail::LazyLoss> losses;
    for (Batch& batch : task.batches(generator)) {
      losses.emplace_back([&task, batch = std::move(batch)] { return detail::own_loss(task, batch); });
    }
    return losses;
  };
  const auto loss = [](const detail::LazyLoss& batch) { return batch(); };
  return detail::fit(
      params, optimizer,
      {batches, loss, task.validate, task.metric, task.maximize, task.save, task.settings, task.state, {}, task.files},
      options, folder);
}

}  // namespace reel::optim
