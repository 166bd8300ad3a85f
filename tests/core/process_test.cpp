// A process that is forked, or short of memory. A sanitizer's own locks and maps allow neither.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "testing.h"

#if !REEL_IS_SANITIZED
namespace {

constexpr int64_t mebibyte = 1 << 20;

/// Whether `body` returns true in a child process, within a minute.
bool holds_in_a_child(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

/// Lets this process map only so many more bytes.
void limit_memory(int64_t more) {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const auto bytes = static_cast<rlim_t>(pages * getpagesize() + more);
  const rlimit limit{bytes, bytes};
  setrlimit(RLIMIT_AS, &limit);
}

}  // namespace

TEST_CASE("the cache gives way when memory runs out", "[fork]") {
  CHECK(holds_in_a_child([] {
    limit_memory(700 * mebibyte);
    {
      std::vector<Tensor> many(10);
      for (Tensor& x : many) x = empty({12 * mebibyte});
    }
    return empty({120 * mebibyte}).defined();
  }));
}

TEST_CASE("a large product ends under a memory limit that leaves no room for OpenBLAS's buffers", "[fork]") {
  CHECK(holds_in_a_child([] {
    limit_memory(100 * mebibyte);
    const Tensor x = ones({512, 512});
    return min(matmul(x, x)).item<float>() == 512;
  }));
}

TEST_CASE("saving and loading need no second copy", "[fork]") {
  const Scratch scratch;
  ParameterStore params;
  const Tensor w = params.root().parameter("w", {16 * mebibyte}, init::constant(2));
  CHECK(holds_in_a_child([&] {
    set_num_threads(1);
    limit_memory(24 * mebibyte);
    save(params, scratch / "weights");
    w.assign(zeros({}));
    load(params, scratch / "weights");
    return min(w).item<float>() == 2;
  }));
}

TEST_CASE("a child that is forked while other threads run ops can run them too", "[fork]") {
  ParameterStore params;
  const nn::Linear layer(params.root(), 8, 8);
  const Tensor large = ones({64, 64});
  const auto work = [&] {
    return layer(ones({8})).defined() && sum(matmul(large, large)).item<float>() == 64 * 64 * 64;
  };
  const std::jthread allocating([&](const std::stop_token& stop) {
    for (int i = 0; !stop.stop_requested(); ++i) i % 500 == 0 ? work() : empty({1}).defined();
  });
  for (int i = 0; i < 200; ++i) REQUIRE(holds_in_a_child(work));
}
#endif
