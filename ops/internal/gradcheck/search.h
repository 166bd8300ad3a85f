#pragma once

#include <reel/ops/gradcheck.h>
#include <reel/ops/internal/gradcheck/differences.h>
#include <reel/ops/internal/gradcheck/objective.h>

#include <map>

namespace reel::checking {

/// What finite differences say of one tensor's gradient, from the weakest finding to the strongest.
enum class Finding {
  unsettled,  ///< they could not be trusted
  zero,       ///< both methods give 0, which proves nothing of the ops on the way
  right,
  wrong
};

struct Outcome {
  Finding finding = Finding::right;
  int64_t kinks = 0;

  // How many elements are wrong, and the worst of them.
  int64_t count = 0;
  int64_t worst = 0;  ///< its row-major position
  double analytic = 0;
  Central numeric{};
};

/// Compares the gradients of an objective with its differences, from end to end.
class Search {
 public:
  /// `cost` is that of one evaluation, roughly in nanoseconds. There is a gradient for each of the objective's tensors.
  Search(const Objective& objective, const Tensor& outputs, Tensors gradients, const GradcheckOptions& options,
         double cost);

  /// An outcome for each of the `chosen` tensors, by position. Once a fault is known and time has been spent, the
  /// others are left as right.
  std::map<size_t, Outcome> run(std::vector<size_t> chosen, bool is_fast);

 private:
  /// Some elements of one tensor, with a direction for them.
  struct Stretch {
    size_t tensor;
    int64_t begin;
    Tensor direction;
    double unit;      ///< the usual size of the direction's elements
    double analytic;  ///< the slope along it
    double size;      ///< the norm of that slope's terms
  };

  Stretch random_stretch(size_t tensor, int64_t begin, int64_t end);
  Line line_along(std::span<const Stretch> stretches, Displacement& displacement);
  Judgement judge(std::span<const Stretch> stretches);

  void check_together(std::span<const Stretch> stretches);
  void narrow_down(size_t tensor);
  void halve(size_t tensor, int64_t begin, int64_t end);
  void check_element(size_t tensor, int64_t position);
  void check_faint(size_t tensor);
  bool has_seen_enough() const;

  const Objective& objective_;
  Tensor outputs_, weights_;
  Tensors values_, gradients_, scales_;  // flat
  GradcheckOptions options_;
  double cost_;
  Generator generator_{4};
  std::map<size_t, Outcome> outcomes_;
  int64_t evaluations_ = 0;
  int64_t last_evaluation_ = 0;  // the count of evaluations at which to give up on the present tensor
};

}  // namespace reel::checking
