#pragma once

#include <reel/core/parameters.h>

#include <functional>
#include <vector>

namespace reel::optim {

struct LBFGSOptions {
  double lr = 1;                   ///< the first step that each line search tries
  int64_t max_iter = 20;           ///< iterations in one `step`
  double tolerance_grad = 1e-7;    ///< stops once no element of the gradient is larger
  double tolerance_change = 1e-9;  ///< stops once the loss, or every parameter, changes by less
  int64_t history_size = 100;
};

struct LBFGSReport {
  double loss = 0;  ///< at the parameters as they now are
  int64_t iterations = 0;
  int64_t evaluations = 0;
  bool converged = false;  ///< it stopped by one of the tolerances
};

/// Limited-memory BFGS, with a line search for the strong Wolfe conditions. It is for smooth losses that are the same
/// at every call: the whole data set, and no dropout.
class LBFGS {
 public:
  explicit LBFGS(const Scope& params, const LBFGSOptions& options = {});

  /// Minimizes `loss`, which it calls many times, each under a tape of its own. The loss never rises. A trial step at
  /// which it is not finite, or throws a `linalg::LinAlgError`, counts as too long. After any other exception, the
  /// parameters are those of the last finished iteration.
  LBFGSReport step(const std::function<Tensor()>& loss);

 private:
  /// What one iteration did to the parameters and to the gradient, all joined into vectors.
  struct Change {
    Tensor move, turn;
    double curvature;  // the dot product of the two
  };

  Tensor direction_for(const Tensor& gradient) const;
  void remember(const Tensor& move, const Tensor& turn);

  Scope root_;
  LBFGSOptions options_;
  std::vector<Change> history_;
  std::vector<std::string> names_;  // of the parameters that the history is of
};

}  // namespace reel::optim
