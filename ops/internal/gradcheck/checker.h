#pragma once

#include <reel/ops/gradcheck.h>
#include <reel/ops/internal/gradcheck/search.h>

#include <set>

namespace reel::checking {

/// Checks an objective at one point after another, until it has a verdict on every tensor.
class Checker {
 public:
  Checker(Objective objective, const GradcheckOptions& options);

  /// Checks at the tensors' present values. Returns whether other values could still tell more.
  bool check();

  GradcheckReport report() const;

 private:
  /// What is known of one order's derivatives.
  struct Progress {
    std::vector<Finding> findings;                   ///< for each tensor, the strongest finding at any point
    std::optional<std::set<size_t>> inconclusive{};  ///< the records that no audit could judge
  };

  bool check_in_f64();
  std::string obstacle(const Tensor& outputs) const;
  Tensors gradients_of(const Objective& objective, const Tensor& outputs, Route route);
  void check_order(const Objective& objective, const Tensor& outputs, Progress& progress);
  void search(const Objective& objective, const Tensor& outputs, const Tensors& gradients,
              const std::vector<size_t>& chosen, Route route, Progress& progress);
  void audit_ops(const Objective& objective, Progress& progress);
  void compare_precisions();

  Objective objective_;
  GradcheckOptions options_;
  GradcheckReport report_;
  std::vector<Progress> orders_;
  std::vector<bool> is_reached_;
  std::vector<int64_t> kinks_;
  std::string obstacle_;   // why the function could not be checked, the first time that happened
  std::string unsettled_;  // why the differences of some tensor did not settle
  int points_ = 0;         // how many points the function could be evaluated at
  double cost_ = 0;        // of one evaluation, roughly in nanoseconds
};

}  // namespace reel::checking
