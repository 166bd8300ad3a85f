#include <cblas.h>
#include <reel/core/cpu/dispatch.h>
#include <reel/core/internal/spin_lock.h>
#include <reel/ops/cpu/blas.h>
#include <reel/ops/cpu/lapack.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <mutex>

namespace reel::kernels::blas {
namespace {

/// Highway's name for the vectors of OpenBLAS's kernel, or 0 for any narrower than AVX2's. OpenBLAS tells only the
/// kernel's name, and falls back to SSE3 on a CPU that it does not know. A wide kernel that is missing here goes
/// unused, which costs little, since Reel's own tiles take its place.
int64_t wide_target() {
  const std::string core = openblas_get_corename();
  if (core == "SkylakeX" || core == "Cooperlake" || core == "SapphireRapids") return HWY_AVX3;
  return core == "Haswell" || core == "Zen" ? HWY_AVX2 : 0;
}

/// OpenBLAS maps 128 MiB for each thread that is inside it, and if it cannot, it tries again for ever.
bool is_memory_limited() {
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) return true;
  }
  return false;
}

/// OpenBLAS has buffers for twice the threads that it was built for, and warns past those.
int most_callers() {
  if (openblas_get_parallel() == 0 || is_memory_limited()) return 1;
  constexpr std::string_view key = "MAX_THREADS=";
  constexpr int fewest_buffers = 50;
  const char* setting = std::strstr(openblas_get_config(), key.data());
  return setting ? static_cast<int>(std::strtol(setting + key.size(), nullptr, 10)) : fewest_buffers / 2;
}

/// The way into OpenBLAS. Reel splits the work itself, and so holds OpenBLAS to one thread while any of its own is
/// inside. OpenBLAS also has a lock, which a child must not find held, so `fork` waits until none is.
class Gate {
 public:
  void enter() {
    const std::lock_guard lock(closed_);
    if (most_inside_ == 0) most_inside_ = most_callers();
    while (inside_ >= most_inside_) std::this_thread::yield();
    const std::lock_guard counting(counting_);
    if (inside_ == 0) hosts_threads_ = openblas_get_num_threads();
    ++inside_;
    // The OpenMP build keeps the count for each thread, and the pthread build for the process.
    thread_local bool has_entered = false;
    if (!has_entered || openblas_get_num_threads() != 1) openblas_set_num_threads(1);
    has_entered = true;
  }

  void leave() {
    const std::lock_guard counting(counting_);
    const bool is_count_shared = openblas_get_parallel() == OPENBLAS_THREAD;
    if (inside_ == 1 && is_count_shared && hosts_threads_ != 1) openblas_set_num_threads(hosts_threads_);
    --inside_;
  }

  void lock() {
    closed_.lock();
    while (inside_ > 0) std::this_thread::yield();
    counting_.lock();
  }

  void unlock() {
    counting_.unlock();
    closed_.unlock();
  }

 private:
  SpinLock closed_, counting_;
  std::atomic<int> inside_ = 0;
  int most_inside_ = 0;
  int hosts_threads_ = 1;  // as the program had set them
};

constinit Gate gate;
[[maybe_unused]] const bool is_fork_safe = hold_across_fork<gate>();

struct Inside {
  Inside() { gate.enter(); }
  ~Inside() { gate.leave(); }
};

using lapack::pick;

CBLAS_TRANSPOSE flag(bool transposed) { return transposed ? CblasTrans : CblasNoTrans; }

/// y [m] += a [m, k] @ x [k]. Unlike gemm, it reads `a` once and does not pack it.
template <class T>
void times_vector(int64_t m, int64_t k, Matrix<const T> a, const T* x, int64_t x_stride, T* y, int64_t y_stride) {
  pick<T>(cblas_sgemv, cblas_dgemv)(CblasRowMajor, flag(a.transposed), a.transposed ? k : m, a.transposed ? m : k, 1,
                                    a.data, a.leading, x, x_stride, 1, y, y_stride);
}

}  // namespace

bool is_fit() {
  static const bool is_serial = openblas_get_parallel() == 0;
  static const bool is_limited = is_memory_limited();
  static const int64_t target = wide_target();
  return !is_serial && !is_limited && target == (current_target() & (HWY_AVX3 | HWY_AVX2));
}

std::string kernel_name() {
  return std::string("OpenBLAS ") + openblas_get_corename() + (openblas_get_parallel() == 0 ? " serial" : "") +
         (is_memory_limited() ? " under a memory limit" : "");
}

void call_inside(detail::FunctionRef<void()> work) {
  static const bool is_limited = is_memory_limited();
  const Inside inside;
  if (is_limited) {
    constexpr size_t buffer_and_margin = size_t{160} << 20;
    void* room = mmap(nullptr, buffer_and_margin, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) throw Error("out of memory: OpenBLAS needs 128 MiB within the process's limit");
    munmap(room, buffer_and_margin);
  }
  work();
}

template <class T>
void multiply(const Product<T>& p) {
  const Inside inside;
  const auto [m, n, k, a, b, c, start] = p;
  const bool is_vector = m == 1 || n == 1;
  for (int64_t row = 0; row < m && start.data != c.data; ++row) {
    if (start.data) std::copy_n(start.at(row, 0), n, c.at(row, 0));
    if (!start.data && is_vector) std::fill_n(c.at(row, 0), n, 0);
  }
  if (m == 1) return times_vector<T>(n, k, b.flipped(), a.data, a.column_stride(), c.data, 1);
  if (n == 1) return times_vector<T>(m, k, a, b.data, b.row_stride(), c.data, c.leading);
  pick<T>(cblas_sgemm, cblas_dgemm)(CblasRowMajor, flag(a.transposed), flag(b.transposed), m, n, k, 1, a.data,
                                    a.leading, b.data, b.leading, start.data ? 1 : 0, c.data, c.leading);
}

template void multiply(const Product<float>&);
template void multiply(const Product<double>&);

}  // namespace reel::kernels::blas
