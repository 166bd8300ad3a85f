#include <mpi.h>
#include <reel/core/error.h>
#include <reel/core/internal/cpu_quota.h>
#include <reel/core/threads.h>
#include <reel/optim/internal/link.h>
#include <reel/optim/mpi.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <thread>

namespace reel::optim {
namespace {

using namespace std::chrono_literals;

const char* environment_variable(const char* name) { return std::getenv(name); }  // NOLINT(concurrency-mt-unsafe)

/// MPI ends the program at an error by itself, unless the program has asked for error codes instead.
void check(int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> message{};
  int length = 0;
  MPI_Error_string(code, message.data(), &length);
  throw Error("MPI: {}", message.data());
}

template <class Question>
int ask(const Question& question, auto... arguments) {
  int answer = 0;
  check(question(arguments..., &answer));
  return answer;
}

/// 1 for each CPU that this process may run on.
std::vector<int> own_cpus() {
#ifdef __linux__
  cpu_set_t own{};
  sched_getaffinity(0, sizeof own, &own);
  std::vector<int> cpus(CPU_SETSIZE);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) cpus[cpu] = CPU_ISSET(cpu, &own) ? 1 : 0;
  return cpus;
#else
  return std::vector<int>(std::thread::hardware_concurrency(), 1);
#endif
}

/// Each CPU is shared by the ranks that the launcher lets run on it.
void divide_cpus() {
  MPI_Comm host = MPI_COMM_NULL;
  check(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host));
  const std::vector<int> own = own_cpus();
  std::vector<int> users(own.size());
  check(MPI_Allreduce(own.data(), users.data(), static_cast<int>(own.size()), MPI_INT, MPI_SUM, host));
  double share = 1e-6;  // so that three thirds make one
  for (size_t cpu = 0; cpu < own.size(); ++cpu) share += own[cpu] == 1 ? 1.0 / users[cpu] : 0;
  const int quota = within_cpu_quota(INT_MAX) / ask(MPI_Comm_size, host);
  const char* chosen = std::getenv("REEL_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe)
  if (!chosen || !*chosen) set_num_threads(std::max(1, std::min(static_cast<int>(share), quota)));
  check(MPI_Comm_free(&host));
}

/// Under the launcher of another MPI, each process would find itself alone, and train by itself.
void check_launcher() {
  for (const char* name : {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE"}) {
    const char* size = environment_variable(name);
    if (!size || std::strtol(size, nullptr, 10) <= 1 || ask(MPI_Comm_size, MPI_COMM_WORLD) > 1) continue;
    throw Error(
        "MPIGuard: {} is {}, but MPI sees one rank; start the program with the mpirun of the MPI that it was built "
        "with",
        name, size);
  }
}

/// MPI moves data only while it is called. Yielding leaves a shared core to backward, and a long wait goes to sleep.
template <class Predicate>
void poll_until(const Predicate& is_done) {
  constexpr auto long_wait = 100ms;
  constexpr auto nap = 100us;
  const auto began = std::chrono::steady_clock::now();
  while (!is_done()) {
    if (std::chrono::steady_clock::now() - began < long_wait) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(nap);
    }
  }
}

/// A rank that leaves tells the next how many exchanges it has made, so that none waits for one that never comes.
class MPILink : public Link {
 public:
  explicit MPILink(bool owns_mpi)
      : Link(ask(MPI_Comm_rank, MPI_COMM_WORLD), ask(MPI_Comm_size, MPI_COMM_WORLD)), owns_mpi_(owns_mpi) {
    check(MPI_Comm_dup(MPI_COMM_WORLD, &ranks_));
    check(MPI_Irecv(&exchanges_of_previous_, 1, MPI_INT64_T, previous(), farewell_tag, ranks_, &farewell_));
  }

  /// After a failure it leaves MPI unfinished, which has the launcher end every rank when this process ends.
  ~MPILink() override {
    if (is_broken_ || std::uncaught_exceptions() > exceptions_) return;
    MPI_Send(&exchanges_, 1, MPI_INT64_T, (rank + 1) % size, farewell_tag, ranks_);
    poll_until([&] { return has_previous_left(); });
    MPI_Comm_free(&ranks_);
    if (owns_mpi_) MPI_Finalize();
  }

  void exchange(const Buffers& out, const Buffers& in) override {
    if (is_broken_) throw Error("the ranks cannot go on after an error");
    is_broken_ = true;  // until this exchange has succeeded
    std::vector<MPI_Request> requests;
    for (int distance = 1; distance < size; ++distance) {  // so that they do not all send to one rank at once
      const int to = (rank + distance) % size;
      const int from = (rank + size - distance) % size;
      check(MPI_Irecv(in[from].data(), count(in[from]), MPI_BYTE, from, data_tag, ranks_, &requests.emplace_back()));
      check(MPI_Isend(out[to].data(), count(out[to]), MPI_BYTE, to, data_tag, ranks_, &requests.emplace_back()));
    }
    poll_until([&] {
      if (has_previous_left() && exchanges_of_previous_ <= exchanges_) {
        throw Error("rank {} has left early", previous());
      }
      int is_done = 0;
      check(MPI_Testall(static_cast<int>(requests.size()), requests.data(), &is_done, MPI_STATUSES_IGNORE));
      return is_done != 0;
    });
    ++exchanges_;
    is_broken_ = false;
  }

 private:
  static constexpr int data_tag = 0;
  static constexpr int farewell_tag = 1;

  static int count(std::span<std::byte> bytes) {
    if (bytes.size() > INT_MAX) throw Error("a rank cannot send {} bytes at once; the limit is 2 GiB", bytes.size());
    return static_cast<int>(bytes.size());
  }

  int previous() const { return (rank + size - 1) % size; }

  bool has_previous_left() {
    int has_left = 0;
    MPI_Test(&farewell_, &has_left, MPI_STATUS_IGNORE);
    return has_left != 0;
  }

  bool owns_mpi_;
  bool is_broken_ = false;
  int exceptions_ = std::uncaught_exceptions();
  int64_t exchanges_ = 0;
  int64_t exchanges_of_previous_ = 0;
  MPI_Comm ranks_ = MPI_COMM_NULL;
  MPI_Request farewell_ = MPI_REQUEST_NULL;
};

}  // namespace

MPIGuard::MPIGuard() {
  if (Link::current() || ask(MPI_Finalized) != 0) throw Error("MPIGuard: a program has only one");
  const bool owns_mpi = ask(MPI_Initialized) == 0;
  constexpr std::array launcher_variables{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"};
  if (owns_mpi && std::ranges::none_of(launcher_variables, environment_variable)) return;  // it was started alone
  if (owns_mpi) ask(MPI_Init_thread, nullptr, nullptr, MPI_THREAD_SERIALIZED);
  if (ask(MPI_Query_thread) < MPI_THREAD_SERIALIZED) throw Error("MPIGuard: MPI runs below MPI_THREAD_SERIALIZED");
  if (owns_mpi) check_launcher();
  divide_cpus();
  link_ = std::make_unique<MPILink>(owns_mpi);
}

MPIGuard::~MPIGuard() = default;

}  // namespace reel::optim
