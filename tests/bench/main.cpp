// reel-bench: times the workloads, and prints a JSON line for each.
#include <reel/models/seq2seq/names.h>
#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "language_model.h"
#include "peak.h"
#include "regions.h"
#include "workloads.h"

namespace {

/// Work that `is_long` takes a second or so each time, and needs fewer repetitions.
double median_seconds(const std::function<void()>& repetition, double budget, bool is_long, int warm_ups) {
  using Clock = std::chrono::steady_clock;
  for (int i = 0; i < warm_ups; ++i) repetition();
  std::vector<double> times;
  double spent = 0;
  while (spent < budget || times.size() < (is_long ? 1 : 5)) {
    const Clock::time_point start = Clock::now();
    repetition();
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
    spent += times.back();
  }
  std::ranges::sort(times);
  return std::midpoint(times[(times.size() - 1) / 2], times[times.size() / 2]);
}

int64_t peak_mib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / 1024;
}

double gigaflops_of(const bench::Work& work) {
  const reel::Profiler profiler;
  work.repetition();
  double flops = 0;
  for (const reel::ProfileRow& row : profiler.rows()) flops += static_cast<double>(row.flops);
  return flops / 1e9;
}

void profile(const bench::Work& work, int repetitions, const std::string& trace) {
  const reel::Profiler profiler;
  for (int i = 0; i < repetitions; ++i) work.repetition();
  std::cerr << to_string(profiler) << '\n';
  profiler.save_trace(trace);
}

/// A line for each repetition. Each also has the time of one more that is not cut up at all, since the machine drifts.
void print_regions(const bench::Work& work, double budget) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t fewest_repetitions = 3;
  constexpr size_t most_repetitions = 21;
  const auto repetition = [&] { work.repetition(); };
  const int threads = reel::num_threads();
  bench::time_regions(repetition);
  std::vector<nlohmann::json> lines;
  const auto end = Clock::now() + std::chrono::duration<double>(budget);
  while (lines.size() < fewest_repetitions || (Clock::now() < end && lines.size() < most_repetitions)) {
    lines.push_back(bench::time_regions(repetition));
    reel::set_num_threads(1);
    lines.back()["one_thread"] = bench::time_regions(repetition)["serial"];
    reel::set_num_threads(threads);
  }
  for (const nlohmann::json& line : lines) std::cout << line << '\n';
}

double rounded(double x) { return std::round(x * 10) / 10; }

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<bench::Workload> workloads = bench::workloads();
  std::vector<std::string> names(workloads.size());
  std::ranges::transform(workloads, names.begin(), &bench::Workload::name);
  const std::map<std::string, reel::Precision>& precisions = reel::seq2seq::precision_names();
  std::string precision = "f32", trace;
  double seconds = 2;
  bool peak = false;
  bool regions = false;
  bench::Variation variation;
  std::string model;
  std::string text;
  bench::LoRAStep step;

  CLI::App app("Times Reel. peak_mib is the whole process's, so name one workload to measure memory.");
  std::vector<std::string> known = names;
  known.insert(known.end(), bench::language_workloads.begin(), bench::language_workloads.end());
  app.add_option("workloads", names, "By default, all; with --model, those that start with lm-")
      ->check(CLI::IsMember(known));
  CLI::Option* model_flag = app.add_option("--model", model, "The folder of a language model");
  app.add_option("--kl", text, "In place of any workload, measure its divergence from f32 on this text")
      ->needs(model_flag);
  app.add_option("--rows", step.rows, "Of lm-lora")->check(CLI::Range(1, 1024))->capture_default_str();
  app.add_option("--length", step.length, "Of lm-lora")->check(CLI::Range(1, 65536))->capture_default_str();
  app.add_flag("--checkpoint-layers", step.checkpoints, "In lm-lora");
  app.add_option_function<int>("--threads", reel::set_num_threads)->check(CLI::Range(1, 1024));
  app.add_option("--precision", precision)->check(CLI::IsMember(precisions));
  app.add_option("--seconds", seconds, "For each workload")->capture_default_str();
  app.add_option("--batch-times", variation.batch, "Multiplies the batch")->check(CLI::Range(1, 100));
  app.add_option("--length-times", variation.length, "Multiplies the lengths")->check(CLI::Range(1, 100));
  app.add_option("--vocab-times", variation.vocab, "Multiplies the vocabulary")->check(CLI::Range(1, 100));
  app.add_option("--profile", trace, "Profile some more repetitions: a table, and a trace in this file");
  app.add_flag("--peak", peak, "Measure the CPU's limit in f32 and the memory's in GB/s, in place of any workload");
  app.add_flag("--regions", regions, "On one core, time each chunk of the work as it is cut up for --threads");
  CLI11_PARSE(app, argc, argv);

  std::cerr << reel::describe_machine() << '\n';
  if (peak) {
    std::cout << nlohmann::json{{"peak_gflops", rounded(bench::peak_gflops())},
                                {"bandwidth", rounded(bench::memory_bandwidth())}}
              << '\n';
    return 0;
  }
  if (!text.empty()) {
    const auto [kl, same_top] = bench::divergence(model, precisions.at(precision), text);
    std::cout << nlohmann::json{{"kl", kl}, {"same_top", same_top}} << '\n';
    return 0;
  }
  if (!model.empty() && app.count("workloads") == 0) names = bench::language_workloads;
  const reel::PrecisionGuard guard(precisions.at(precision));
  for (const std::string& name : names) {
    const auto found = std::ranges::find(workloads, name, &bench::Workload::name);
    const bool is_language = found == workloads.end();
    if (is_language && model.empty()) throw reel::Error("{} needs --model", name);
    const bench::Work work =
        is_language ? bench::language_work(name, model, precisions.at(precision), step) : found->prepare(variation);
    if (regions) {
      print_regions(work, seconds);
      continue;
    }
    const bool is_long = is_language || name == "train-resnet";
    const int warm_ups = is_language ? 1 : (is_long ? 2 : 3);  // as many as the peers have
    const double each = median_seconds([&] { work.repetition(); }, seconds, is_long, warm_ups);
    const int64_t mib = peak_mib();
    std::cout << nlohmann::ordered_json{{"workload", name},
                                        {"precision", precision},
                                        {"threads", reel::num_threads()},
                                        {"rate", rounded(static_cast<double>(work.units) / each)},
                                        {"unit", work.unit},
                                        {"peak_mib", mib},
                                        {"seconds", each},
                                        {"gflops", rounded(gigaflops_of(work) / each)}}
              << std::endl;
    if (!trace.empty()) profile(work, is_long ? 1 : 10, trace);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
