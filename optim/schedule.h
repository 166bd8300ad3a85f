#pragma once

#include <cstdint>
#include <functional>

namespace reel::optim {

/// The factor on the learning rate, given how many steps came before.
using Schedule = std::function<double(int64_t step)>;

/// Falls linearly from 1 to 0 at step `steps`, and stays there.
Schedule linear_decay(int64_t steps);

/// Multiplies by `gamma` at each step.
Schedule exponential_decay(double gamma);

/// Falls along half a cosine from 1 to `floor` at step `steps`, and stays there.
Schedule cosine_decay(int64_t steps, double floor = 0);

/// Multiplies by `gamma` after every `steps` steps.
Schedule step_decay(int64_t steps, double gamma = 0.1);

/// Rises linearly to 1 over the first `steps` steps, then falls as 1 / sqrt(step) (Vaswani et al. 2017).
Schedule inverse_sqrt(int64_t steps);

/// Rises linearly to 1 over the first `steps` steps, never above `decay`, which it then follows.
Schedule warmup(int64_t steps, Schedule decay = {});

}  // namespace reel::optim
