#include <reel/core/error.h>
#include <reel/optim/schedule.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace reel::optim {
namespace {

double ratio(int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); }

void check_steps(const char* name, int64_t steps) {
  if (steps < 1) throw Error("{}: steps must be positive, not {}", name, steps);
}

void check_gamma(const char* name, double gamma) {
  if (!(gamma > 0 && gamma <= 1)) throw Error("{}: gamma must be above 0 and at most 1, not {}", name, gamma);
}

}  // namespace

Schedule linear_decay(int64_t steps) {
  check_steps("linear_decay", steps);
  return [=](int64_t step) { return std::max(0.0, 1 - ratio(step, steps)); };
}

Schedule exponential_decay(double gamma) {
  check_gamma("exponential_decay", gamma);
  return step_decay(1, gamma);
}

Schedule cosine_decay(int64_t steps, double floor) {
  check_steps("cosine_decay", steps);
  if (!(floor >= 0 && floor <= 1)) throw Error("cosine_decay: the floor must be from 0 to 1, not {}", floor);
  return [=](int64_t step) {
    return std::lerp(floor, 1, (1 + std::cos(std::numbers::pi * std::min(1.0, ratio(step, steps)))) / 2);
  };
}

Schedule step_decay(int64_t steps, double gamma) {
  check_steps("step_decay", steps);
  check_gamma("step_decay", gamma);
  return [=](int64_t step) { return std::pow(gamma, step / steps); };  // NOLINT(bugprone-integer-division)
}

Schedule inverse_sqrt(int64_t steps) {
  check_steps("inverse_sqrt", steps);
  return warmup(steps, [=](int64_t step) { return std::sqrt(ratio(steps, step + 1)); });
}

Schedule warmup(int64_t steps, Schedule decay) {
  if (steps < 0) throw Error("warmup: steps must be at least 0, not {}", steps);
  return [steps, decay = std::move(decay)](int64_t step) {
    const double ceiling = decay ? decay(step) : 1;
    return step < steps ? std::min(ratio(step + 1, steps), ceiling) : ceiling;
  };
}

}  // namespace reel::optim
