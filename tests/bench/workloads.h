#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace bench {

struct Work {
  std::function<void()> repetition;
  int64_t units;  ///< in one repetition
  std::string unit;
};

struct Workload {
  std::string name;
  std::function<Work()> prepare;
};

/// The same work as speed.py gives PyTorch.
std::vector<Workload> workloads();

}  // namespace bench
