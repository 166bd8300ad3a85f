#include <reel/core/internal/anomaly.h>
#include <reel/core/internal/setting.h>
#include <reel/ops/gradcheck.h>
#include <reel/ops/internal/gradcheck/checker.h>
#include <reel/ops/shape.h>

#include <algorithm>
#include <cmath>

namespace reel {
namespace {

using checking::Checker;
using checking::Objective;
using checking::Tensors;

/// The guards that a check runs under. Anomaly detection is off, since a step may leave the function's domain.
struct CheckGuards {
  NoGrad no_grad;
  Setting<bool> quiet{detail::detecting_anomalies, false};
};

/// Restores a model's weights however the check ends, in such a way that no tape sees a change.
class SavedWeights {
 public:
  explicit SavedWeights(const Tensors& weights) : saved_(weights.begin(), weights.end()) {}
  SavedWeights(const SavedWeights&) = delete;
  SavedWeights& operator=(const SavedWeights&) = delete;
  ~SavedWeights() {
    for (const detail::OldValue& old : saved_) old.undo();
  }

  void put_back() const {
    for (const detail::OldValue& old : saved_) old.write_back();
  }

 private:
  std::vector<detail::OldValue> saved_;
};

/// A deviation of 1 / sqrt(fan-in) keeps a wide layer from saturating, and a long recurrence from chaos.
void draw_weights(const Tensors& weights, double deviation, Generator& generator) {
  for (const Tensor& weight : weights) {
    const int64_t fan_in = weight.dim() < 2 || weight.numel() == 0 ? 1 : weight.numel() / weight.size(0);
    init::normal(0, deviation * std::min(1.0, 2 / std::sqrt(fan_in)))(weight, generator);
  }
}

}  // namespace

GradcheckReport gradcheck(const std::function<Tensor()>& function, ParameterStore& params,
                          const GradcheckOptions& options) {
  const CheckGuards guards;
  Objective objective{[&](const Tensors&) { return function(); }, {}, {}};
  for (const Parameter& parameter : params.parameters()) {
    if (!parameter.value.is_tracked()) continue;
    objective.names.push_back(parameter.name);
    objective.tensors.push_back(parameter.value);
  }
  Checker checker(objective, options);
  const SavedWeights saved(objective.tensors);
  Generator generator(2);
  // Smaller weights escape saturation, and larger ones a gradient that vanishes with depth. The model's own (0 here)
  // lie in any domain that it needs, such as a positive scale.
  for (const double factor : {1.0, 1.0 / 16, 1.0 / 512, 4.0, 0.0}) {
    const double deviation = factor * options.weight_std;
    if (deviation > 0) {
      draw_weights(objective.tensors, deviation, generator);
    } else {
      saved.put_back();
    }
    const bool could_learn_more = checker.check();
    if (!could_learn_more || !(options.weight_std > 0)) break;
  }
  return checker.report();
}

GradcheckReport gradcheck(const FunctionOfMany& function, TensorList inputs, const GradcheckOptions& options) {
  const CheckGuards guards;
  const Tensors given = inputs.to_vector();
  const auto call = [&](const Tensors& floats) {
    Tensors arguments = given;
    size_t next = 0;
    for (Tensor& x : arguments) {
      if (!checking::holds_floats(x)) continue;
      x = floats[next];
      ++next;
    }
    return function(arguments);
  };
  Objective objective{call, {}, {}};
  for (size_t k = 0; k < given.size(); ++k) {
    if (!checking::holds_floats(given[k])) continue;
    objective.names.push_back(fmt::format("input {}", k));
    objective.tensors.push_back(clone(given[k]));
  }
  Checker checker(objective, options);
  checker.check();
  return checker.report();
}

GradcheckReport gradcheck(const Function& function, const Tensor& input, const GradcheckOptions& options) {
  return gradcheck(FunctionOfMany([&](const Tensors& inputs) { return function(inputs[0]); }), {input}, options);
}

}  // namespace reel
