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

/// What a check runs under. A step may leave the function's domain, so an anomaly is no error.
struct Surroundings {
  NoGrad no_grad;
  Setting<bool> quiet{detail::detecting_anomalies, false};
};

/// Gives a model its weights back, however the check ends, and so that no tape sees a change.
class OwnWeights {
 public:
  explicit OwnWeights(const Tensors& weights) : saved_(weights.begin(), weights.end()) {}
  OwnWeights(const OwnWeights&) = delete;
  OwnWeights& operator=(const OwnWeights&) = delete;
  ~OwnWeights() {
    for (const detail::OldValue& old : saved_) old.undo();
  }

  void put_back() const {
    for (const detail::OldValue& old : saved_) old.write_back();
  }

 private:
  std::vector<detail::OldValue> saved_;
};

/// A deviation of 1 / sqrt(fan-in) keeps a wide layer from saturating, and a long recurrence from chaos.
void draw(const Tensors& weights, double deviation, Generator& generator) {
  for (const Tensor& weight : weights) {
    const int64_t fan_in = weight.dim() < 2 || weight.numel() == 0 ? 1 : weight.numel() / weight.size(0);
    init::normal(0, deviation * std::min(1.0, 2 / std::sqrt(fan_in)))(weight, generator);
  }
}

}  // namespace

GradcheckReport gradcheck(const std::function<Tensor()>& function, ParameterStore& params,
                          const GradcheckOptions& options) {
  const Surroundings surroundings;
  Objective objective{[&](const Tensors&) { return function(); }, {}, {}};
  for (const Parameter& parameter : params.parameters()) {
    if (!parameter.value.is_tracked()) continue;
    objective.names.push_back(parameter.name);
    objective.tensors.push_back(parameter.value);
  }
  Checker checker(objective, options);
  const OwnWeights own(objective.tensors);
  Generator generator(2);
  // Smaller weights escape saturation, and larger ones a gradient that vanishes with depth. The model's own (0 here)
  // lie in any domain that it needs, such as a positive scale.
  for (const double factor : {1.0, 1.0 / 16, 1.0 / 512, 4.0, 0.0}) {
    const double deviation = factor * options.weight_std;
    deviation > 0 ? draw(objective.tensors, deviation, generator) : own.put_back();
    if (!checker.check() || !(options.weight_std > 0)) break;
  }
  return checker.report();
}

GradcheckReport gradcheck(const FunctionOfMany& function, TensorList inputs, const GradcheckOptions& options) {
  const Surroundings surroundings;
  const Tensors given = inputs.to_vector();
  const auto call = [&](const Tensors& floats) {
    Tensors arguments = given;
    for (size_t next = 0; Tensor & x : arguments) {
      if (checking::holds_floats(x)) x = floats[next++];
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
