// Preloaded into a program, this spoils one of its calls that write files: the one whose number is in FAULT_AT, counted
// from 1. That call and all later ones fail as on a full disk or, with FAULT_KILLS set, the program dies in it.
// With FAULT_NO_LOCKS set, the file system has no locks.
#include <dlfcn.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): one thread writes, and nothing sets the environment
bool is_spoilt() {
  static long calls_left = std::strtol(std::getenv("FAULT_AT"), nullptr, 10);
  return --calls_left <= 0;
}

bool has_locks() { return std::getenv("FAULT_NO_LOCKS") == nullptr; }

int fail() {
  if (std::getenv("FAULT_KILLS")) static_cast<void>(std::raise(SIGKILL));
  errno = ENOSPC;
  return -1;
}
// NOLINTEND(concurrency-mt-unsafe)

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

extern "C" size_t fwrite(const void* bytes, size_t size, size_t count, FILE* file) {
  auto* const write = real<size_t(const void*, size_t, size_t, FILE*)>("fwrite");
  if (file == stdout || file == stderr || !is_spoilt()) return write(bytes, size, count, file);
  const size_t half = write(bytes, size, count / 2, file);
  static_cast<void>(std::fflush(file));
  fail();
  return half;
}

extern "C" int fsync(int file) { return is_spoilt() ? fail() : real<int(int)>("fsync")(file); }

extern "C" int rename(const char* from, const char* to) noexcept {
  return is_spoilt() ? fail() : real<int(const char*, const char*)>("rename")(from, to);
}

extern "C" int flock(int file, int operation) noexcept {
  if (has_locks()) return real<int(int, int)>("flock")(file, operation);
  errno = ENOLCK;
  return -1;
}
