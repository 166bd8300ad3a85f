#pragma once

#include <reel/core/function.h>

#include <string>
#include <vector>

namespace reel {

struct CheckOpOptions {
  int order = 3;  ///< the highest derivative to check
};

struct OpReport {
  std::vector<std::string> failures;  ///< each says what the op was given, and what came of it

  /// The cases that the op rejected with a reel::Error, such as f32 or a second derivative. These are not failures.
  std::vector<std::string> refusals;

  bool ok() const { return failures.empty(); }
};

/// Gives your op the tests that Reel's own ops get: gradcheck up to the third derivative; inputs and gradients that are
/// transposed, sliced or expanded; inputs that broadcast; f32 and f64, alone and mixed; and an empty batch. Pass
/// typical `inputs`, with 2 or more dimensions if the op accepts that.
OpReport check_op(const FunctionOfMany& op, TensorList inputs, const CheckOpOptions& options = {});
OpReport check_op(const Function& op, const Tensor& input, const CheckOpOptions& options = {});

std::string to_string(const OpReport& report);

}  // namespace reel

template <>
struct fmt::formatter<reel::OpReport> : reel::detail::Formatter {};
