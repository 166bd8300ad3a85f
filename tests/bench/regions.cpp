#include "regions.h"

#include <reel/core/internal/job.h>

#include <chrono>
#include <vector>

nlohmann::json bench::time_regions(const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  using reel::detail::Job;
  Clock::time_point mark = Clock::now();
  const auto lap = [&] {
    const Clock::time_point earlier = std::exchange(mark, Clock::now());
    return std::chrono::duration<double>(mark - earlier).count();
  };

  double serial = 0;
  std::vector<std::vector<std::vector<double>>> regions;
  bool is_in_region = false;
  const std::function<void(const Job&)> taker = [&](const Job& job) {
    if (is_in_region) return job.body(0, job.count);
    is_in_region = true;
    serial += lap();
    auto& shares = regions.emplace_back(job.shares, std::vector<double>(job.chunks_in_a_share()));
    lap();
    for (int share = 0; share < job.shares; ++share) {
      for (int chunk = 0; chunk < job.chunks_in_a_share(); ++chunk) {
        job.run(share, chunk);
        shares[share][chunk] = lap();
      }
    }
    is_in_region = false;
  };
  reel::detail::job_taker = &taker;
  work();
  reel::detail::job_taker = nullptr;
  serial += lap();
  return {{"serial", serial}, {"regions", regions}};
}
