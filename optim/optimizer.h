#pragma once

#include <reel/core/gradients.h>
#include <reel/core/parameters.h>
#include <reel/core/safetensors.h>
#include <reel/optim/schedule.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace reel::optim {

/// Other settings for some parameters: `{.prefix = "encoder", .lr_scale = 0.1}` trains the encoder at a tenth of the
/// rate. A parameter is in the group if its full name is under `prefix` and `where`, if given, accepts it. If it is in
/// several groups, their scales multiply, and the last weight decay applies.
struct Group {
  std::string prefix{};
  std::function<bool(const Parameter&)> where{};
  double lr_scale = 1;
  std::optional<double> weight_decay{};
};

struct StepReport {
  double grad_norm = 0;  ///< the Euclidean norm of all the gradients together, before clipping
  double lr = 0;         ///< with the schedule applied
  /// The norm was not finite, so no parameter was changed, and the buffers are as they were before the forward pass.
  bool skipped = false;
};

/// What the optimizers share: the schedule, groups, clipping, and refusing a step that is not finite. Each takes a
/// ParameterStore, or a Scope for a part of one.
class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer();  // out of line, which shortens the build of each program that has one

  /// Updates each parameter that a gradient reached and that is not frozen. It throws where training would be wasted:
  /// after too many skipped steps, on dropout or BatchNorm run under no guard, and on a parameter that the model has
  /// disconnected by mistake.
  StepReport step(const Gradients& gradients);

  /// The rate before the schedule's factor.
  double lr() const { return settings_.lr; }
  void set_lr(double lr);

  int64_t steps() const { return steps_; }  ///< skipped ones included
  int64_t skipped_steps() const { return skipped_steps_; }

  /// Its options by name, except the learning rate and the schedule.
  std::map<std::string, std::string> settings() const;

  /// The rate, the counts and the moments, for `save_tensors`. The moments are shared, so the next step changes them.
  NamedTensors state() const;

  /// Takes the state of an optimizer of this kind on these parameters. Any other is an error, and changes nothing.
  void load_state(NamedTensors state);

 protected:
  /// What is kept for one parameter between steps.
  struct State {
    int64_t steps = 0;
    std::vector<Tensor> moments;
  };

  struct Update {
    const Tensor& parameter;
    const Tensor& gradient;
    double gradient_scale;  ///< clipping's factor
    double lr;
    double weight_decay;
    const State& state;  ///< `steps` counts this one
  };

  struct Settings {
    std::string kind;  ///< names what the moments mean, in a saved state
    size_t moments;    ///< tensors per parameter, which have its shape
    double lr, weight_decay, max_grad_norm;
    Schedule schedule;
    std::vector<Group> groups;
    std::map<std::string, double> others{};  ///< the options that only this kind has
    double first_moments = 0;                ///< what the moments start as

    /// Whether, without weight decay, an element with a gradient of 0 keeps its value and its moments. A step on a
    /// large embedding then costs only the rows that were used.
    bool skips_zeros = false;
  };

  Optimizer(const Scope& params, Settings settings);
  virtual void apply(const Update& update) const = 0;

  /// `Settings::moments`, unless this parameter needs fewer.
  virtual size_t moments_of(const Parameter& /*parameter*/) const { return settings_.moments; }

 private:
  std::vector<Parameter> reached_by(const Gradients& gradients);
  void skip(const Gradients& gradients, const std::vector<Parameter>& reached);
  void check_skipped_share() const;
  void update_parameter(const Parameter& p, const Gradients& gradients, double gradient_scale, double lr);

  Scope root_;
  Settings settings_;
  int64_t steps_ = 0;
  int64_t skipped_steps_ = 0;
  int64_t skipped_in_a_row_ = 0;
  std::string last_spoilt_;  // the parameter whose gradient was last not finite
  std::map<std::string, State> states_;
  std::map<std::string, int64_t> steps_cut_off_;  // of parameters that have never had a gradient
};

}  // namespace reel::optim
