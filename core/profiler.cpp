#include <reel/core/file.h>
#include <reel/core/internal/work.h>
#include <reel/core/profiler.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

namespace reel {

struct detail::ProfilerState {
  using Clock = std::chrono::steady_clock;
  static constexpr size_t most_traced = 1'000'000;

  struct Call {
    std::string_view op;
    bool backward;
    double start;  // in seconds after `started`
    double seconds;
    Work work;
  };

  double now() const { return std::chrono::duration<double>(Clock::now() - started).count(); }

  Clock::time_point started = Clock::now();
  ProfilerState* outer = nullptr;
  bool is_in_op = false;
  Call current{};
  std::vector<Call> trace;
  std::map<std::pair<std::string_view, bool>, ProfileRow> rows;
};

using detail::listening_profiler;
using detail::ProfilerState;

Profiler::Profiler() : state_(std::make_unique<ProfilerState>()) {
  state_->outer = std::exchange(listening_profiler, state_.get());
}

Profiler::~Profiler() {
  ProfilerState** link = &listening_profiler;
  while (*link && *link != state_.get()) link = &(*link)->outer;
  if (*link) *link = state_->outer;
}

std::vector<ProfileRow> Profiler::rows() const {
  std::vector<ProfileRow> rows;
  for (const auto& [key, row] : state_->rows) {
    rows.push_back(row);
    std::tie(rows.back().op, rows.back().backward) = key;
  }
  std::ranges::stable_sort(rows, std::greater(), &ProfileRow::seconds);
  return rows;
}

void Profiler::save_trace(const std::string& path) const {
  std::string events;
  for (const ProfilerState::Call& call : state_->trace) {
    const nlohmann::json event{{"name", std::string(call.op) + (call.backward ? " backward" : "")},
                               {"ph", "X"},
                               {"pid", 1},
                               {"tid", 1},
                               {"ts", call.start * 1e6},
                               {"dur", call.seconds * 1e6},
                               {"args", {{"flops", call.work.flops}, {"bytes", call.work.bytes}}}};
    events.append(events.empty() ? "" : ",\n").append(event.dump());
  }
  write_file(path, "{\"otherData\": {\"reel.version\": 1}, \"traceEvents\": [\n" + events + "\n]}\n");
}

std::string to_string(const Profiler& profiler) {
  const double elapsed = profiler.state_->now();
  double between_ops = elapsed;
  std::string text =
      fmt::format("{:24}{:10}{:>9}{:>11}{:>7}{:>9}{:>10}\n", "op", "pass", "calls", "ms", "%", "GFLOP/s", "MiB");
  for (const ProfileRow& row : profiler.rows()) {
    const double gflops = static_cast<double>(row.flops) / row.seconds / 1e9;
    text += fmt::format("{:23} {:10}{:9}{:11.2f}{:7.1f}{:>9}{:10.1f}\n", row.op, row.backward ? "backward" : "forward",
                        row.calls, row.seconds * 1e3, 100 * row.seconds / elapsed,
                        row.flops > 0 ? fmt::format("{:.1f}", gflops) : "", static_cast<double>(row.bytes) / (1 << 20));
    between_ops -= row.seconds;
  }
  return text + fmt::format("{:43}{:11.2f}{:7.1f}", "between ops", between_ops * 1e3, 100 * between_ops / elapsed);
}

void Profiled::begin(const char* op, bool backward) {
  if (listening_profiler->is_in_op) return;  // an op inside another counts as part of it
  listening_profiler->is_in_op = true;
  profiler_ = listening_profiler;
  profiler_->current = {op, backward, profiler_->now(), 0, detail::work};
}

void Profiled::end() {
  ProfilerState::Call call = profiler_->current;
  call.seconds = profiler_->now() - call.start;
  call.work = {detail::work.flops - call.work.flops, detail::work.bytes - call.work.bytes};
  profiler_->is_in_op = false;
  if (profiler_->trace.size() < ProfilerState::most_traced) profiler_->trace.push_back(call);
  ProfileRow& row = profiler_->rows[{call.op, call.backward}];
  ++row.calls;
  row.seconds += call.seconds;
  row.flops += static_cast<int64_t>(call.work.flops);
  row.bytes += static_cast<int64_t>(call.work.bytes);
}

}  // namespace reel
