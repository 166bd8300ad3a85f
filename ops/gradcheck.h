#pragma once

#include <reel/core/function.h>
#include <reel/core/parameters.h>
#include <reel/core/stated.h>

#include <functional>
#include <string>
#include <vector>

// Compares what backward gives with central differences, for the whole function and for each op in it. The function may
// be in f32: inside the check, and only there, ops compute in f64. Its f32 gradients are then compared with the f64
// ones. Under a bf16 PrecisionGuard, so are its bf16 gradients.
//
// An output of several elements is checked through a weighted sum with fixed random weights. Under a Training guard,
// each evaluation gets the same dropout masks. The weights, the buffers and the generator end as they began.
namespace reel {

struct GradcheckOptions {
  double eps = 1e-5;  ///< the first step tried to each side, for an element of size 1; it scales with the element
  double atol = 1e-8;
  double rtol = 1e-5;  ///< an element passes if |analytic - numeric| <= atol + rtol |numeric|

  /// A model is checked at random weights, drawn from a normal distribution with this standard deviation, or with
  /// weight_std * 2 / sqrt(fan-in) if that is less. If some gradient is too small to judge, other weights are tried.
  /// 0 checks the model at its own weights, where whole paths may barely affect the loss.
  double weight_std = 0.5;

  int order = 1;  ///< 2 checks the second derivatives too, and so on

  /// True checks whole tensors along random directions, and narrows a failure down to an element. False checks each
  /// element. Left out, it is true where checking each element would take more than a few seconds.
  Stated<bool> fast{};
};

/// An element whose gradient is wrong: the worst of its tensor or, in fast mode, the first found.
struct GradcheckMismatch {
  std::string name;  ///< a parameter's name, or "input 0"; "" if the fault in `op` barely shows in any gradient
  Shape index;
  double analytic = 0;
  double numeric = 0;
  int64_t count = 0;  ///< how many of the tensor's elements were found wrong
  int order = 1;      ///< above 1, the values are of a higher derivative along fixed random directions

  std::string op{};        ///< the op at fault, or "" if none was found
  std::string location{};  ///< "file:line" of the call of `op`, in a program built with -g
  bool is_cut = false;     ///< `op` reads a value that the tape treats as a constant, as after detach

  /// "f32" or "bf16" if the gradient is right in f64 but wrong in that precision. `analytic` is then the gradient in
  /// that precision, and `numeric` the one in f64.
  std::string precision{};
};

struct GradcheckReport {
  int64_t checked = 0;  ///< elements

  /// Elements where the function has a corner or a jump, as relu has at 0. They pass: the gradient is the slope of one
  /// side, or lies between the two.
  int64_t kinks = 0;

  std::vector<GradcheckMismatch> mismatches;  ///< of a large model, only the first few
  std::string problem;                        ///< why there is no verdict: a function that does not repeat, say

  std::vector<std::string> unreached{};  ///< parameters or inputs that the output does not depend on. They pass
  std::vector<std::string> zero{};       ///< those that it reads, with a gradient of 0 by both methods. They pass
  std::vector<std::string> unchecked{};  ///< users' ops that run only in f32. With one, the check is not `ok`

  std::vector<std::string> precisions{};  ///< "f32" and "bf16", if those gradients were compared
  bool was_fast = false;

  bool ok() const { return problem.empty() && mismatches.empty() && unchecked.empty(); }
};

/// Checks a model: `function` reads the parameters itself. Frozen ones are skipped.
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
