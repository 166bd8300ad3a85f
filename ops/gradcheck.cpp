#include <reel/core/creation.h>
#include <reel/core/mode.h>
#include <reel/core/tape.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/gradcheck.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>

#include <cmath>

namespace reel {
namespace {

using Function = std::function<Tensor(const std::vector<Tensor>&)>;

/// Turns the function under test into a scalar, with the same dropout masks at every call.
class Objective {
 public:
  explicit Objective(const Function& function) : function_(function) {}

  Tensor operator()(const std::vector<Tensor>& inputs) {
    Generator* generator = training_generator();
    Generator replay = generator ? *generator : Generator();
    const detail::ModeGuard mode(generator ? &replay : nullptr);
    Tensor y = function_(inputs);
    if (y.numel() == 1 || y.dtype() != DType::f64) return y;
    if (weights_.shape() != y.shape()) {
      Generator fixed(1);
      weights_ = 0.5 + rand(y.shape(), fixed, y.type());
    }
    return sum(y * weights_);
  }

  double value(const std::vector<Tensor>& inputs) { return (*this)(inputs).item<double>(); }

 private:
  const Function& function_;
  Tensor weights_;
};

/// Runs `backward`, the very path that training takes.
std::vector<std::vector<double>> analytic_gradients(Objective& objective, std::vector<Tensor> inputs) {
  Tape tape;
  for (Tensor& x : inputs) {
    if (is_floating(x.dtype())) x = tape.watch(x);
  }
  const Tensor y = objective(inputs);
  const Gradients gradients = y.is_tracked() ? tape.backward(y) : Gradients();
  std::vector<std::vector<double>> result;
  result.reserve(inputs.size());
  for (const Tensor& x : inputs) {
    result.push_back(gradients.contains(x) ? gradients[x].to_vector<double>() : std::vector<double>(x.numel()));
  }
  return result;
}

double numeric_gradient(Objective& objective, const std::vector<Tensor>& inputs, const Tensor& x, int64_t i,
                        double eps) {
  const double centre = x.data<double>()[i], above = centre + eps, below = centre - eps;
  const auto at = [&](double value) {
    x.mutable_data<double>()[i] = value;
    return objective.value(inputs);
  };
  const double slope = (at(above) - at(below)) / (above - below);
  x.mutable_data<double>()[i] = centre;
  return slope;
}

Shape unravel(int64_t flat, const Shape& shape) {
  Shape index = shape;
  for (int64_t d = shape.size(); d-- > 0; flat /= shape[d]) index[d] = flat % shape[d];
  return index;
}

std::string obstacle(Objective& objective, const std::vector<std::string>& names, const std::vector<Tensor>& inputs) {
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (inputs[k].dtype() != DType::f32) continue;
    return fmt::format("{} is f32, too coarse for finite differences; use f64, as in {}", names[k],
                       "ParameterStore({.dtype = DType::f64}) or cast(x, DType::f64)");
  }
  const Tensor y = objective(inputs);
  if (y.dtype() != DType::f64) return fmt::format("the function returns {}, not f64", y.dtype());
  const auto first = y.item<double>();
  if (!std::isfinite(first)) return fmt::format("the function's value is {}", first);
  for (int call = 0; call < 2; ++call) {
    const double again = objective.value(inputs);
    if (again == first) continue;
    return fmt::format(
        "the function does not repeat: it gave {} and then {}. For dropout, put the Training guard around gradcheck",
        first, again);
  }
  return "";
}

/// `inputs` are contiguous, and may be changed.
GradcheckReport check(const Function& function, const std::vector<std::string>& names,
                      const std::vector<Tensor>& inputs, const GradcheckOptions& options) {
  Objective objective(function);
  GradcheckReport report;
  report.problem = obstacle(objective, names, inputs);
  if (!report.ok()) return report;

  const auto gradients = analytic_gradients(objective, inputs);
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (!is_floating(inputs[k].dtype())) continue;
    GradcheckMismatch worst;
    double worst_error = 0;
    for (int64_t i = 0; i < inputs[k].numel(); ++i, ++report.checked) {
      const double analytic = gradients[k][i], numeric = numeric_gradient(objective, inputs, inputs[k], i, options.eps);
      const double error = std::abs(analytic - numeric);
      if (std::isfinite(error) && error <= options.atol + options.rtol * std::abs(numeric)) continue;
      ++worst.count;
      if (error <= worst_error || std::isnan(worst_error)) continue;
      worst_error = error;
      worst = {names[k], unravel(i, inputs[k].shape()), analytic, numeric, worst.count};
    }
    if (worst.count > 0) report.mismatches.push_back(worst);
  }
  if (report.checked == 0) report.problem = "there is no element to check";
  return report;
}

/// Gives tensors their values back, however the check ends.
class Restorer {
 public:
  explicit Restorer(const std::vector<Tensor>& tensors) {
    for (const Tensor& x : tensors) saved_.emplace_back(x, clone(x));
  }
  ~Restorer() {
    for (const auto& [x, values] : saved_) x.assign(values);
  }

 private:
  std::vector<std::pair<Tensor, Tensor>> saved_;
};

}  // namespace

GradcheckReport gradcheck(const std::function<Tensor()>& function, ParameterStore& params,
                          const GradcheckOptions& options) {
  const NoGrad no_grad;
  std::vector<std::string> names;
  std::vector<Tensor> weights;
  for (const Parameter& parameter : params.parameters()) {
    if (!parameter.value.is_tracked()) continue;
    names.push_back(parameter.name);
    weights.push_back(parameter.value);
  }
  const Restorer restorer(weights);
  if (options.weight_std > 0) {
    Generator generator(2);
    for (const Tensor& weight : weights) init::normal(0, options.weight_std)(weight, generator);
  }
  return check([&](const std::vector<Tensor>&) { return function(); }, names, weights, options);
}

GradcheckReport gradcheck(const Function& function, TensorList inputs, const GradcheckOptions& options) {
  const NoGrad no_grad;
  std::vector<std::string> names;
  std::vector<Tensor> copies;
  for (size_t k = 0; k < inputs.size(); ++k) {
    names.push_back(fmt::format("input {}", k));
    copies.push_back(clone(inputs[k]));
  }
  return check(function, names, copies, options);
}

GradcheckReport gradcheck(const std::function<Tensor(const Tensor&)>& function, const Tensor& input,
                          const GradcheckOptions& options) {
  return gradcheck(Function([&](const std::vector<Tensor>& inputs) { return function(inputs[0]); }), {input}, options);
}

std::string to_string(const GradcheckReport& report) {
  if (!report.problem.empty()) return fmt::format("gradcheck could not run: {}", report.problem);
  if (report.ok()) return fmt::format("gradcheck passed: {} elements", report.checked);
  std::string text = "gradcheck failed:";
  for (const auto& [name, index, analytic, numeric, count] : report.mismatches) {
    text += fmt::format("\n  {}{}: backward gives {:.9g}, finite differences {:.9g} (the worst of {} wrong)", name,
                        index, analytic, numeric, count);
  }
  return text;
}

}  // namespace reel
