// Gaussian process regression. L-BFGS fits the kernel to points that were drawn from a known process.
#include <reel/reel.h>

#include <cmath>

using namespace reel;
using distributions::MultivariateNormal;
using distributions::Normal;

struct GaussianProcess {
  Tensor log_amplitude, log_length, log_noise;  // logarithms, so that the three stay positive

  GaussianProcess(const Scope& scope, double amplitude, double length, double noise)
      : log_amplitude(scope.parameter("amplitude", {}, init::constant(std::log(amplitude)))),
        log_length(scope.parameter("length", {}, init::constant(std::log(length)))),
        log_noise(scope.parameter("noise", {}, init::constant(std::log(noise)))) {}

  // The squared-exponential kernel. a [n, 1], b [m, 1] -> [n, m]
  Tensor kernel(const Tensor& a, const Tensor& b) const {
    return exp(2 * log_amplitude - square(cdist(a, b) / exp(log_length)) / 2);
  }

  // The distribution of the observations at x [n, 1].
  MultivariateNormal at(const Tensor& x) const {
    const int64_t n = x.size(0);
    return {zeros({n}, x.type()), {.covariance_matrix = kernel(x, x) + exp(2 * log_noise) * eye(n, x.type())}};
  }

  // That of an observation at each new point, given y [n] at x.
  Normal predict(const Tensor& x, const Tensor& y, const Tensor& new_x) const {
    const Tensor l = at(x).scale_tril();
    const Tensor overlap = linalg::solve_triangular(l, kernel(x, new_x), {.upper = false});
    const Tensor variance = exp(2 * log_amplitude) + exp(2 * log_noise) - sum(square(overlap), 0);
    return {matmul(linalg::solve_triangular(l, y, {.upper = false}), overlap), sqrt(variance)};
  }
};

int main() try {
  constexpr int64_t count = 400;
  ParameterStore params({.dtype = DType::f64});
  const GaussianProcess truth(params.root() / "truth", 2, 0.7, 0.3);
  const GaussianProcess model(params.root() / "model", 1, 2, 1);

  Generator generator(1);
  const Tensor points = 30 * rand({2 * count, 1}, generator, DType::f64);
  const auto inputs = chunk<2>(points);
  const auto outputs = chunk<2>(truth.at(points).sample(generator));
  const Tensor& x = inputs[0];
  const Tensor& y = outputs[0];

  optim::LBFGS lbfgs(params.root() / "model", {.max_iter = 100});
  const optim::LBFGSReport report = lbfgs.step([&] { return -model.at(x).log_prob(y); });
  fmt::print("after {} iterations: amplitude {:.2f} (truly 2), length {:.2f} (0.7), noise {:.2f} (0.3)\n",
             report.iterations, exp(model.log_amplitude).item<double>(), exp(model.log_length).item<double>(),
             exp(model.log_noise).item<double>());

  // At the maximum of the likelihood, the truth is no likelier. Nor is any multiple of the covariance K, and
  // so y K^-1 y = n.
  const double gain = -report.loss - truth.at(x).log_prob(y).item<double>();
  const auto fit = sum(square(linalg::solve_triangular(model.at(x).scale_tril(), y, {.upper = false}))).item<double>();
  fmt::print("log-likelihood {:.2f} above the truth's; y K^-1 y = {:.3f}, for n = {}\n", gain, fit, count);

  // Of the other points, 95% should lie within 1.96 deviations of their predictions.
  const Normal predicted = model.predict(x, y, inputs[1]);
  const auto covered = sum(abs(outputs[1] - predicted.loc()) < 1.96 * predicted.scale()).item<double>() / count;
  fmt::print("{:.1f}% of new points lie in their 95% intervals\n", 100 * covered);
  if (!report.converged || gain < 0 || std::abs(fit - count) > 0.01 || std::abs(covered - 0.95) > 0.04) {
    throw Error("the fit is wrong");
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
