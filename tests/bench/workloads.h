#pragma once

#include <reel/reel.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace bench {

/// Departures from the benchmark, for checking it.
struct Variation {
  bool dropout = true;
  int64_t batch = 1, length = 1, vocab = 1;  ///< factors
};

struct Work {
  std::function<reel::Tensor()> repetition;  ///< gives the loss, or the ids of the best beams
  int64_t units;                             ///< in one repetition
  std::string unit;
  std::shared_ptr<reel::ParameterStore> params{};
  reel::NamedTensors inputs{};
};

struct Workload {
  std::string name;
  std::function<Work(const Variation&)> prepare;
};

/// The same work as speed.py gives PyTorch.
std::vector<Workload> workloads();

}  // namespace bench
