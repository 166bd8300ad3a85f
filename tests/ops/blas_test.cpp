#include <cblas.h>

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
