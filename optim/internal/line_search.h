#pragma once

#include <reel/core/tensor.h>

#include <functional>

namespace reel::optim {

/// A point on the line that is searched.
struct LinePoint {
  double step;
  double loss;   ///< infinite where there is none
  double slope;  ///< along the line
  Tensor gradient{};
};

/// Finds a step at which the loss has fallen enough and the slope has flattened: the strong Wolfe conditions. Failing
/// that, it gives the lowest point that it saw, which may be `start`. That has a step of 0, and a negative slope. Steps
/// that differ by less than `resolution` count as one.
LinePoint search_line(const std::function<LinePoint(double step)>& evaluate, const LinePoint& start, double first_step,
                      double resolution);

}  // namespace reel::optim
