#pragma once

#include <cstdint>
#include <functional>

namespace reel::optim {

/// The factor on the learning rate, given how many steps came before.
using Schedule = std::function<double(int64_t step)>;

/// Falls in a line from 1 to 0 at step `steps`, and stays there.
Schedule linear_decay(int64_t steps);

/// Multiplies by `gamma` at each step.
Schedule exponential_decay(double gamma);

/// Rises in a line to 1 over the first `steps` steps, never above `decay`, which it then follows.
Schedule warmup(int64_t steps, Schedule decay = {});

}  // namespace reel::optim
