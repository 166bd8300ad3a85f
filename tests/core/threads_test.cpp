#include <reel/core/internal/cpu_quota.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "testing.h"

TEST_CASE("parallel_for covers each item once whatever the thread count and however it nests", "[threads]") {
  for (int count : {1, 2, 7}) {
    const Threads threads(count);
    std::vector<int> visits(1000 * 10);
    parallel_for(1000, 1 << 20, [&](int64_t begin, int64_t end) {
      parallel_for(10, 1 << 20, [&](int64_t first, int64_t last) {
        for (int64_t i = begin; i < end; ++i) {
          for (int64_t j = first; j < last; ++j) ++visits[i * 10 + j];
        }
      });
    });
    CHECK(visits == std::vector(visits.size(), 1));
  }
  CHECK_THROWS_WITH(set_num_threads(0), Says("from 1"));
}

TEST_CASE("short and long jobs of any width follow each other while workers sleep and wake", "[threads]") {
  const Threads threads(16);
  int64_t wrong = 0;
  for (int job = 0; job < 600; ++job) {
    if (job % 200 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    std::vector<int> visits(job * 7 % 131 + 1);
    parallel_for(std::ssize(visits), job % 3 == 0 ? 1 << 20 : 700, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) ++visits[i];
    });
    wrong += visits != std::vector(visits.size(), 1);
  }
  CHECK(wrong == 0);
}

TEST_CASE("another thread takes over the end of a share that is held up", "[threads]") {
  const Threads threads(2);
  for (const int64_t held_up : {0, 60}) {
    std::promise<void> end_of_share;
    bool was_taken_over = false;
    parallel_for(120, 1 << 20, [&](int64_t begin, int64_t end) {
      if (end == held_up + 60) end_of_share.set_value();
      if (begin != held_up) return;
      was_taken_over = end_of_share.get_future().wait_for(std::chrono::seconds(30)) == std::future_status::ready;
    });
    CHECK(was_taken_over);
  }
}

namespace {

/// Whether a forked child gets through `body` and its own exit within ten seconds.
bool child_survives(void (*body)()) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(10);
    body();
    std::_Exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

}  // namespace

TEST_CASE("a forked child can share work out", "[fork]") {
  const Threads threads(4);
  // Waking some of the sleeping workers, and not all, leaves the state that a child cannot use.
  for (int64_t shares : {4, 2}) {
    parallel_for(shares, 1 << 20, [](int64_t, int64_t) {});
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  CHECK(child_survives([] {
    for (int i = 0; i < 10; ++i) {
      parallel_for(4, 1 << 20, [](int64_t, int64_t) {});
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    if (num_threads() != 4) std::_Exit(1);
  }));
}

TEST_CASE("a product works while the program exits", "[fork]") {
  CHECK(child_survives([] {
    static constexpr auto is_right = [] {
      return sum(matmul(ones({40, 41}), ones({41, 21}))).item<float>() == 40 * 41 * 21;
    };
    static_cast<void>(std::atexit([] { std::_Exit(is_right() ? 0 : 1); }));
    std::exit(is_right() ? 2 : 1);  // NOLINT(concurrency-mt-unsafe)
  }));
}

TEST_CASE("the thread count respects the container's quota") {
  const Scratch root;
  CHECK(within_cpu_quota(64, root / "") == 64);
  root.write("sys/fs/cgroup/cpu.max", "max 100000\n");
  CHECK(within_cpu_quota(64, root / "") == 64);
  root.write("proc/self/cgroup", "0::/pod/app\n");
  root.write("sys/fs/cgroup/pod/cpu.max", "200000 100000\n");
  CHECK(within_cpu_quota(64, root / "") == 2);
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  CHECK(within_cpu_quota(64, root / "") == 1);
}

TEST_CASE("the thread count respects a service's quota under the first version of cgroups") {
  const Scratch root;
  root.write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/system.slice/a.service\n1:name=systemd:/\n");
  for (const auto& [group, quota] : {std::pair("", -1), {"/other", 100000}, {"/system.slice", 300000}}) {
    root.write(fmt::format("sys/fs/cgroup/cpu{}/cpu.cfs_quota_us", group), std::to_string(quota));
    root.write(fmt::format("sys/fs/cgroup/cpu{}/cpu.cfs_period_us", group), "100000");
  }
  CHECK(within_cpu_quota(64, root / "") == 3);
}

TEST_CASE("threads that train and infer on one model get their serial results", "[threads]") {
  const ParameterStore params;
  const nn::LSTM lstm(params.root(), 64, 96);
  const Tensor x = cast(noise({32, 6, 64}), DType::f32);
  const auto infer = [&] { return dropout(lstm(x).output).to_vector<float>(); };
  const auto train = [&] {
    Generator generator(1);
    const Training training(generator);
    Tape tape;
    return tape.backward(sum(dropout(lstm(x).output)))[lstm.weights[0].weight_hh].to_vector<float>();
  };
  const auto repeats = [](const auto& work, const std::vector<float>& serial) {
    return std::async(std::launch::async, [=] {
      bool same = true;
      for (int i = 0; i < 20; ++i) same &= work() == serial;
      return same;
    });
  };
  const std::vector<float> inferred = infer(), trained = train();
  for (auto& same : std::array{repeats(infer, inferred), repeats(train, trained), repeats(train, trained)}) {
    CHECK(same.get());
  }
}

TEST_CASE("an instruction set that the CPU lacks is refused") {
  CHECK_THROWS_WITH(set_instruction_set("mmx"), Says("mmx", instruction_set()));
}
