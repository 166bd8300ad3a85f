#pragma once

#include <reel/core/format.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace reel {

namespace detail {
struct ProfilerState;
inline constinit thread_local ProfilerState* listening_profiler = nullptr;
}  // namespace detail

/// All the calls of one op, forward or backward.
struct ProfileRow {
  std::string op;
  bool backward = false;
  int64_t calls = 0;  ///< in backward, running a batch of deferred products may count as one more
  double seconds = 0;
  int64_t flops = 0;  ///< of its matrix products, counting 2 for each multiply-add
  int64_t bytes = 0;  ///< of the tensors that it allocated
};

/// Times the ops that this thread runs while it lives. Printing it gives a table. If profilers are nested, only the
/// innermost counts.
class Profiler {
 public:
  [[nodiscard]] Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// The slowest first.
  std::vector<ProfileRow> rows() const;

  /// Writes the first million calls as Chrome's trace events, which Perfetto opens.
  void save_trace(const std::string& path) const;

 private:
  friend std::string to_string(const Profiler& profiler);

  std::unique_ptr<detail::ProfilerState> state_;
};

std::string to_string(const Profiler& profiler);

/// Counts its lifetime as one call of an op, together with any ops that run within it. `op` is a string literal.
class Profiled {
 public:
  [[nodiscard]] explicit Profiled(const char* op, bool backward = false) {
    if (detail::listening_profiler) begin(op, backward);
  }
  Profiled(const Profiled&) = delete;
  Profiled& operator=(const Profiled&) = delete;
  ~Profiled() {
    if (profiler_) end();
  }

 private:
  void begin(const char* op, bool backward);
  void end();

  detail::ProfilerState* profiler_ = nullptr;
};

}  // namespace reel

template <>
struct fmt::formatter<reel::Profiler> : reel::detail::Formatter {};
