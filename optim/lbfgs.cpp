#include <reel/core/internal/registration.h>
#include <reel/core/tape.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/linalg.h>
#include <reel/ops/math.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>
#include <reel/optim/internal/checks.h>
#include <reel/optim/internal/line_search.h>
#include <reel/optim/lbfgs.h>

#include <algorithm>
#include <cmath>

namespace reel::optim {
namespace {

double dot_product(const Tensor& a, const Tensor& b) { return sum(a * b).item<double>(); }
double greatest_size(const Tensor& x) { return max(abs(x)).item<double>(); }

/// The loss as a function of one vector, which joins the parameters that are not frozen.
class JoinedLoss {
 public:
  JoinedLoss(const Scope& root, const std::function<Tensor()>& loss) : parameters_(root.parameters()), loss_(loss) {
    std::erase_if(parameters_, [](const Parameter& p) { return !p.value.is_tracked() || p.value.numel() == 0; });
    if (parameters_.empty()) throw Error("step: this optimizer has no parameter that can learn");
    for (const Parameter& p : parameters_) {
      reel::detail::check_is_set("step", p);
      reel::detail::check_not_replaced("step", p);
    }
  }

  std::vector<std::string> names() const {
    std::vector<std::string> all(parameters_.size());
    std::ranges::transform(parameters_, all.begin(), &Parameter::name);
    return all;
  }

  Tensor position() const {
    return joined([](const Tensor& value) { return detach(value); });
  }

  void move_to(const Tensor& position) const {
    for (int64_t at = 0; const Parameter& p : parameters_) {
      p.value.assign(reshape(slice(position, 0, at, at + p.value.numel()), p.value.shape()));
      at += p.value.numel();
    }
  }

  /// The loss and its gradient where the parameters are now. The loss is infinite if either is not finite.
  LinePoint evaluate() const {
    Tape tape;
    const Tensor loss = loss_();
    const Gradients gradients = tape.backward(loss);
    if (std::ranges::none_of(parameters_, [&](const Parameter& p) { return gradients.contains(p.value); })) {
      throw Error("step: the loss depends on no parameter of this optimizer");
    }
    for (const Parameter& p : parameters_) {
      check_guarded(gradients, p);
      if (gradients.contains(p.value) || !may_be_cut_off(gradients, p)) continue;
      throw Error(
          "step: '{0}' has no gradient, since what the loss reads of it is computed outside the function. Compute that "
          "inside or, if it is not meant to learn, add params.freeze(\"{0}\");",
          p.name);
    }
    const Tensor gradient = joined([&](const Tensor& value) { return gradients[value]; });
    const bool is_finite = std::isfinite(loss.item<double>() + greatest_size(gradient));
    return {.step = 0, .loss = is_finite ? loss.item<double>() : INFINITY, .slope = NAN, .gradient = gradient};
  }

  LinePoint evaluate_along(const Tensor& position, const Tensor& direction, double step) const try {
    move_to(position + step * direction);
    LinePoint point = evaluate();
    point.step = step;
    point.slope = dot_product(point.gradient, direction);
    return point;
  } catch (const linalg::LinAlgError&) {
    return {.step = step, .loss = INFINITY, .slope = NAN};
  } catch (...) {
    move_to(position);
    throw;
  }

 private:
  Tensor joined(const std::function<Tensor(const Tensor&)>& part_for) const {
    std::vector<Tensor> parts;
    parts.reserve(parameters_.size());
    for (const Parameter& p : parameters_) parts.push_back(flatten(part_for(p.value)));
    return cat(parts);
  }

  std::vector<Parameter> parameters_;
  const std::function<Tensor()>& loss_;
};

}  // namespace

LBFGS::LBFGS(const Scope& params, const LBFGSOptions& options) : root_(params), options_(options) {
  if (!(options.lr > 0)) throw Error("optimizer: lr must be above 0, not {}", options.lr);
  if (options.max_iter < 1 || options.history_size < 1) {
    throw Error("optimizer: max_iter and history_size must be at least 1, not {} and {}", options.max_iter,
                options.history_size);
  }
  check_not_negative("tolerance_grad", options.tolerance_grad);
  check_not_negative("tolerance_change", options.tolerance_change);
}

/// Minus the gradient, times the inverse Hessian that the history implies: the two-loop recursion.
Tensor LBFGS::direction_for(const Tensor& gradient) const {
  Tensor direction = -gradient;
  if (history_.empty()) return direction;
  std::vector<double> shares(history_.size());
  for (size_t i = history_.size(); i-- > 0;) {
    shares[i] = dot_product(history_[i].move, direction) / history_[i].curvature;
    direction -= shares[i] * history_[i].turn;
  }
  direction *= history_.back().curvature / dot_product(history_.back().turn, history_.back().turn);
  for (size_t i = 0; i < history_.size(); ++i) {
    direction += (shares[i] - dot_product(history_[i].turn, direction) / history_[i].curvature) * history_[i].move;
  }
  return direction;
}

/// A change along which the loss hardly curves upward would spoil the estimate.
void LBFGS::remember(const Tensor& move, const Tensor& turn) {
  constexpr double least_cosine = 1e-10;
  const double curvature = dot_product(move, turn);
  if (!(curvature > least_cosine * (norm(move) * norm(turn)).item<double>())) return;
  if (std::ssize(history_) == options_.history_size) history_.erase(history_.begin());
  history_.push_back({move, turn, curvature});
}

LBFGSReport LBFGS::step(const std::function<Tensor()>& loss) {
  const JoinedLoss joined(root_, loss);
  if (joined.names() != names_) history_.clear();
  names_ = joined.names();
  Tensor position = joined.position();
  LinePoint here = joined.evaluate();
  if (std::isinf(here.loss)) throw Error("step: the loss or its gradient is not finite where L-BFGS starts");

  LBFGSReport report{.loss = here.loss, .evaluations = 1};
  report.converged = greatest_size(here.gradient) <= options_.tolerance_grad;
  while (!report.converged && report.iterations < options_.max_iter) {
    const bool is_plain_descent = history_.empty();
    const Tensor direction = direction_for(here.gradient);
    here.step = 0;
    here.slope = dot_product(here.gradient, direction);

    // The gradient alone says nothing of how far to go, so its first step is kept short.
    const double caution = is_plain_descent ? std::min(1.0, 1 / sum(abs(direction)).item<double>()) : 1;
    const auto evaluate = [&](double step) {
      ++report.evaluations;
      return joined.evaluate_along(position, direction, step);
    };
    const double resolution = options_.tolerance_change / greatest_size(direction);
    const LinePoint next = here.slope < 0 ? search_line(evaluate, here, options_.lr * caution, resolution) : here;
    if (next.step > 0) position += next.step * direction;
    joined.move_to(position);
    ++report.iterations;

    // If the history led nowhere, as it may once the loss has changed, try again without it.
    if (next.step == 0 && !is_plain_descent) {
      history_.clear();
      continue;
    }
    remember(next.step * direction, next.gradient - here.gradient);
    report.converged = greatest_size(next.gradient) <= options_.tolerance_grad || next.step <= resolution ||
                       here.loss - next.loss < options_.tolerance_change;
    report.loss = next.loss;
    here = next;
  }
  return report;
}

}  // namespace reel::optim
