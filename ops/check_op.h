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

  /// What the op would not take, by throwing a reel::Error: f32, say, or a second derivative. That is no failure.
  std::vector<std::string> refusals;

  bool ok() const { return failures.empty(); }
};

/// Puts an op of your own through what Reel's ops go through: gradcheck up to the third derivative; inputs and
/// gradients that are transposed, sliced or expanded; inputs that broadcast; f32 and f64, alone and mixed; and an empty
/// batch. `inputs` are ordinary ones, with two dimensions or more if the op takes such.
OpReport check_op(const FunctionOfMany& op, TensorList inputs, const CheckOpOptions& options = {});
OpReport check_op(const Function& op, const Tensor& input, const CheckOpOptions& options = {});

std::string to_string(const OpReport& report);

}  // namespace reel

template <>
struct fmt::formatter<reel::OpReport> : reel::detail::Formatter {};
