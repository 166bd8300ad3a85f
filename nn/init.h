#pragma once

#include <reel/core/parameters.h>

// Initializers beyond constant, uniform and normal. For a weight [out, in, kernel...], the fan-in is in * kernel, and
// the fan-out out * kernel. A layer takes one as `{.init = ...}`, and `initializer(weight, generator)` redraws any
// tensor.
namespace reel::init {

/// Glorot and Bengio 2010: the deviation is gain * sqrt(2 / (fan-in + fan-out)).
Initializer xavier_uniform(double gain = 1);
Initializer xavier_normal(double gain = 1);

/// He et al. 2015: the deviation is gain / sqrt(fan-in). The default gain, sqrt(2), is for relu.
Initializer kaiming_uniform(double gain = 1.4142135623730951);
Initializer kaiming_normal(double gain = 1.4142135623730951);

/// A normal, drawn again outside [low, high]. Those are values, not deviations, and must hold at least 1% of it.
Initializer trunc_normal(double mean = 0, double std = 1, double low = -2, double high = 2);

/// Saxe et al. 2014: as a matrix [out, the rest], its rows or its columns, whichever are fewer, are orthonormal.
Initializer orthogonal(double gain = 1);

}  // namespace reel::init
