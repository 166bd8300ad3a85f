#include <cblas.h>
#include <fcntl.h>
#include <unistd.h>

#include "testing.h"

TEST_CASE("a product leaves OpenBLAS with the threads that the program gave it") {
  if (openblas_get_parallel() != OPENBLAS_THREAD) return;  // only that build has one count for the process
  const int before = openblas_get_num_threads();
  openblas_set_num_threads(3);
  const Tensor x = ones({512, 512});
  CHECK_THAT(mean(matmul(x, x)), Near({512}));
  CHECK(openblas_get_num_threads() == 3);
  openblas_set_num_threads(before);
}

TEST_CASE("more threads than OpenBLAS has buffers for draw no warning from it", "[fork]") {
  constexpr int64_t count = 200;
  const Scratch scratch;
  const Threads threads(count);
  const Tensor x = ones({count, 64, 2048});
  const Tensor y = ones({2048, 2048});

  const int usual_stderr = dup(STDERR_FILENO);
  const int file = creat((scratch / "stderr").c_str(), 0600);
  dup2(file, STDERR_FILENO);
  const Tensor product = matmul(x, y);
  dup2(usual_stderr, STDERR_FILENO);
  close(file);
  close(usual_stderr);

  CHECK(read_file(scratch / "stderr").empty());
  CHECK(min(product).item<float>() == 2048);
}

TEST_CASE("a newer Highway adds no instruction set that the kernels do not know") {
  const Strings known{"avx512", "avx2", "sse4", "neon", "portable"};
  for (const std::string& name : instruction_sets()) CHECK_THAT(known, Catch::Matchers::VectorContains(name));
}
