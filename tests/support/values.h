#pragma once

#include <reel/reel.h>

#include <cmath>
#include <limits>

using namespace reel;

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

using Ids = std::vector<int64_t>;
using Strings = std::vector<std::string>;

Tensor f32(const std::vector<double>& values, const Shape& shape = {-1});
Tensor f64(const std::vector<double>& values, const Shape& shape = {-1});
Tensor i64(const Ids& values, const Shape& shape = {-1});

/// Normal values in f64, different at each call.
Tensor noise(const Shape& shape);
