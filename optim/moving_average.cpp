#include <reel/ops/arithmetic.h>
#include <reel/ops/shape.h>
#include <reel/optim/moving_average.h>

namespace reel::optim {

MovingAverage::MovingAverage(const Scope& params, double decay) : decay_(decay) {
  if (!(decay >= 0 && decay <= 1)) throw Error("MovingAverage: the decay must be from 0 to 1, not {}", decay);
  for (const Parameter& p : params.parameters()) averages_.emplace_back(p, clone(detach(p.value)));
}

void MovingAverage::update() {
  for (const auto& [p, average] : averages_) average.assign(average + (1 - decay_) * (detach(p.value) - average));
}

void MovingAverage::swap() {
  for (const auto& [p, average] : averages_) {
    const Tensor values = clone(detach(p.value));
    p.value.assign(average);
    average.assign(values);
  }
}

NamedTensors MovingAverage::state() const {
  NamedTensors tensors;
  for (const auto& [p, average] : averages_) tensors["average." + p.name] = average;
  return tensors;
}

}  // namespace reel::optim
