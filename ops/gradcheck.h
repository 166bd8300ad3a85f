#pragma once

#include <reel/core/parameters.h>
#include <reel/core/tensor.h>

#include <functional>
#include <string>
#include <vector>

// Compares what backward gives with central differences, at every element, in f64. An output of several elements is
// checked through a weighted sum with fixed random weights. Under a Training guard, each evaluation gets the same
// dropout masks, and the generator ends as it began.
namespace reel {

struct GradcheckOptions {
  double eps = 1e-5;  ///< the step to each side
  double atol = 1e-8;
  double rtol = 1e-5;  ///< an element passes if |analytic - numeric| <= atol + rtol |numeric|

  /// A model is checked at weights drawn from N(0, weight_std), and gets its own back afterwards; 0 checks it at its
  /// own. Freshly initialised weights are so small that whole paths, such as attention's, barely reach the loss.
  double weight_std = 0.5;
};

/// The worst element of a tensor whose gradient is wrong.
struct GradcheckMismatch {
  std::string name;  ///< the parameter's, or "input 0"
  Shape index;
  double analytic = 0;
  double numeric = 0;
  int64_t count = 0;  ///< how many of the tensor's elements are wrong
};

struct GradcheckReport {
  int64_t checked = 0;  ///< elements
  std::vector<GradcheckMismatch> mismatches;
  std::string problem;  ///< why no check was possible: f32, say, or a function that does not repeat

  bool ok() const { return problem.empty() && mismatches.empty(); }
};

/// Checks a model: `function` reads the parameters itself. Frozen ones are passed over.
GradcheckReport gradcheck(const std::function<Tensor()>& function, ParameterStore& params,
                          const GradcheckOptions& options = {});

/// Checks a function at `inputs`. Those that are not floats pass through unchecked.
GradcheckReport gradcheck(const std::function<Tensor(const std::vector<Tensor>&)>& function, TensorList inputs,
                          const GradcheckOptions& options = {});

/// Checks a function of one tensor.
GradcheckReport gradcheck(const std::function<Tensor(const Tensor&)>& function, const Tensor& input,
                          const GradcheckOptions& options = {});

std::string to_string(const GradcheckReport& report);

}  // namespace reel

template <>
struct fmt::formatter<reel::GradcheckReport> : reel::detail::Formatter {};
