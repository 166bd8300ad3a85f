#include <reel/core/error.h>
#include <reel/optim/schedule.h>

#include <algorithm>
#include <cmath>

namespace reel::optim {
namespace {

double ratio(int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); }

}  // namespace

Schedule linear_decay(int64_t steps) {
  if (steps < 1) throw Error("linear_decay: steps must be positive, not {}", steps);
  return [=](int64_t step) { return std::max(0.0, 1 - ratio(step, steps)); };
}

Schedule exponential_decay(double gamma) {
  if (!(gamma > 0 && gamma <= 1)) throw Error("exponential_decay: gamma must be above 0 and at most 1, not {}", gamma);
  return [=](int64_t step) { return std::pow(gamma, step); };
}

Schedule warmup(int64_t steps, Schedule decay) {
  if (steps < 0) throw Error("warmup: steps must be at least 0, not {}", steps);
  return [steps, decay = std::move(decay)](int64_t step) {
    const double ceiling = decay ? decay(step) : 1;
    return step < steps ? std::min(ratio(step + 1, steps), ceiling) : ceiling;
  };
}

}  // namespace reel::optim
