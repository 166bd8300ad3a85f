#pragma once

#include <cstdint>
#include <map>
#include <string>

// The records of TensorBoard's event files. `wall_time` is in seconds since 1970.
namespace reel::optim::events {

std::string first_record(double wall_time);

/// Tells a reader to forget what it has from this step on.
std::string start_record(double wall_time, int64_t step);

std::string scalars_record(double wall_time, int64_t step, const std::map<std::string, double>& scalars);

}  // namespace reel::optim::events
