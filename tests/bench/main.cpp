// reel-bench: times the workloads, and prints a JSON line for each.
#include <reel/core/instruction_set.h>
#include <reel/core/threads.h>
#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "workloads.h"

namespace {

double median_seconds(const std::function<void()>& repetition, double budget) {
  using Clock = std::chrono::steady_clock;
  for (int i = 0; i < 3; ++i) repetition();
  std::vector<double> times;
  for (double spent = 0; spent < budget || times.size() < 5; spent += times.back()) {
    const Clock::time_point start = Clock::now();
    repetition();
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return std::midpoint(times[(times.size() - 1) / 2], times[times.size() / 2]);
}

int64_t peak_mib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / 1024;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<bench::Workload> workloads = bench::workloads();
  std::vector<std::string> names(workloads.size());
  std::ranges::transform(workloads, names.begin(), &bench::Workload::name);
  std::string precision = "f32";
  double seconds = 2;

  CLI::App app("Times Reel. peak_mib is the whole process's, so name one workload to measure memory.");
  app.add_option("workloads", names, "By default, all")->check(CLI::IsMember(names));
  app.add_option_function<int>("--threads", reel::set_num_threads)->check(CLI::Range(1, 1024));
  app.add_option("--precision", precision)->check(CLI::IsMember({"f32"}));
  app.add_option("--seconds", seconds, "For each workload")->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  std::cerr << "instruction set " << reel::instruction_set() << ", " << reel::num_threads() << " threads\n";
  for (const std::string& name : names) {
    const bench::Work work = std::ranges::find(workloads, name, &bench::Workload::name)->prepare();
    const double rate = static_cast<double>(work.units) / median_seconds(work.repetition, seconds);
    std::cout << nlohmann::ordered_json{{"workload", name},
                                        {"precision", precision},
                                        {"threads", reel::num_threads()},
                                        {"rate", std::round(rate * 10) / 10},
                                        {"unit", work.unit},
                                        {"peak_mib", peak_mib()}}
              << std::endl;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
