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

/// A normal distribution, redrawn wherever it falls outside [low, high]. The bounds are values, not multiples of `std`,
/// and at least 1% of the distribution must lie between them.
Initializer trunc_normal(double mean = 0, double std = 1, double low = -2, double high = 2);

/// Saxe et al. 2014. The weight is read as a matrix [out, in * kernel]. Its rows or its columns, whichever are fewer,
/// are made orthonormal, and then multiplied by `gain`.
Initializer orthogonal(double gain = 1);

}  // namespace reel::init
