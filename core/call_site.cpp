#include <reel/core/format.h>
#include <reel/core/internal/call_site.h>
#include <reel/core/internal/spin_lock.h>

#ifdef REEL_BACKTRACE_HEADER
#include REEL_BACKTRACE_HEADER

#include <mutex>
#include <string_view>

namespace reel::detail {
namespace {

constexpr size_t most_stack_frames = 32;

void ignore_error(void*, const char*, int) {}

/// libbacktrace's own locking is invisible to ThreadSanitizer, so it runs as if in one thread, under this lock.
std::mutex mutex;
[[maybe_unused]] const bool is_backtrace_fork_safe = hold_across_fork<mutex>();

backtrace_state* state() {
  static backtrace_state* const instance = backtrace_create_state(nullptr, 0, ignore_error, nullptr);
  return instance;
}

/// Whether a stack frame lies outside Reel, the standard library and the C runtime.
bool is_user_code(std::string_view file, std::string_view function) {
  constexpr std::string_view self = __FILE__;
  constexpr std::string_view root = self.substr(0, self.rfind("core/"));
  for (const char* folder : {"core/", "ops/", "nn/", "optim/"}) {
    if (file.starts_with(fmt::format("{}{}", root, folder))) return false;
    if (file.find(fmt::format("/reel/{}", folder)) != std::string_view::npos) return false;
  }
  return file.find("/include/c++/") == std::string_view::npos && !file.ends_with(".c") && !file.ends_with(".S") &&
         !function.starts_with("__libc");
}

}  // namespace

CallSite CallSite::here() {
  const auto add_frame = [](void* site, uintptr_t address) {
    auto& addresses = static_cast<CallSite*>(site)->addresses_;
    addresses.push_back(address);
    return addresses.size() < most_stack_frames ? 0 : 1;  // 1 stops the walk
  };
  const std::lock_guard lock(mutex);
  CallSite site;
  backtrace_simple(state(), 0, add_frame, ignore_error, &site);
  return site;
}

std::string CallSite::location() const {
  const auto take_if_user_code = [](void* found, uintptr_t, const char* file, int line, const char* function) {
    if (!file || line == 0 || !is_user_code(file, function ? function : "")) return 0;
    *static_cast<std::string*>(found) = fmt::format("{}:{}", file, line);
    return 1;
  };
  const std::lock_guard lock(mutex);
  std::string found;
  for (size_t i = 0; i < addresses_.size() && found.empty(); ++i) {
    backtrace_pcinfo(state(), addresses_[i], take_if_user_code, ignore_error, &found);
  }
  return found;
}

}  // namespace reel::detail
#else
reel::detail::CallSite reel::detail::CallSite::here() { return {}; }
std::string reel::detail::CallSite::location() const { return ""; }
#endif
