#pragma once

#include <reel/core/function.h>
#include <reel/core/parameters.h>

#include <functional>
#include <string>
#include <vector>

// Compares what backward gives with central differences, in f64. An output of several elements is checked through a
// weighted sum with fixed random weights. Under a Training guard, each evaluation gets the same dropout masks, and the
// generator and the buffers end as they began.
namespace reel {

struct GradcheckOptions {
  double eps = 1e-5;  ///< the step to each side
  double atol = 1e-8;
  double rtol = 1e-5;  ///< an element passes if |analytic - numeric| <= atol + rtol |numeric|

  /// A model is checked at weights drawn from N(0, weight_std), and gets its own back afterwards; 0 checks it at its
  /// own. Freshly initialised weights are so small that whole paths, such as attention's, barely reach the loss.
  double weight_std = 0.5;

  int order = 1;  ///< 2 checks the second derivatives too, and so on

  /// Checks each tensor along one random direction, in two evaluations rather than two for each element. Where that
  /// fails, it halves the tensor until it has a wrong element.
  bool fast = false;
};

/// An element whose gradient is wrong: the worst of its tensor or, in fast mode, the first found.
struct GradcheckMismatch {
  std::string name;  ///< the parameter's, or "input 0"
  Shape index;
  double analytic = 0;
  double numeric = 0;
  int64_t count = 0;  ///< how many of the tensor's elements were found wrong
  int order = 1;      ///< above 1, the values are of a higher derivative along fixed random directions

  std::string op{};        ///< the op on the tape that the fault lies in, or "" if it lies in none
  std::string location{};  ///< "file:line" of the call of `op`, in a program built with -g
  bool is_cut = false;     ///< `op` works from a value that the tape takes for a constant, as after detach
};

struct GradcheckReport {
  int64_t checked = 0;  ///< elements

  /// Elements where the function has a corner or a jump, as relu has at 0. They pass: the gradient is the slope of one
  /// side, or lies between the two.
  int64_t kinks = 0;

  std::vector<GradcheckMismatch> mismatches;
  std::string problem;  ///< why no check was possible: f32, say, or a function that does not repeat

  bool ok() const { return problem.empty() && mismatches.empty(); }
};

/// Checks a model: `function` reads the parameters itself. Frozen ones are passed over.
GradcheckReport gradcheck(const std::function<Tensor()>& function, ParameterStore& params,
                          const GradcheckOptions& options = {});

/// Checks a function at `inputs`. Those that are not floats, or are undefined, pass through unchecked.
GradcheckReport gradcheck(const FunctionOfMany& function, TensorList inputs, const GradcheckOptions& options = {});

/// Checks a function of one tensor.
GradcheckReport gradcheck(const Function& function, const Tensor& input, const GradcheckOptions& options = {});

std::string to_string(const GradcheckReport& report);

}  // namespace reel

template <>
struct fmt::formatter<reel::GradcheckReport> : reel::detail::Formatter {};
