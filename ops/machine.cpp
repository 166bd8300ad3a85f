#include <reel/core/cpu/packed.h>
#include <reel/core/format.h>
#include <reel/core/instruction_set.h>
#include <reel/core/threads.h>
#include <reel/ops/cpu/blas.h>
#include <reel/ops/machine.h>

namespace reel {

Precision fastest_precision() { return kernels::is_bf16_faster() ? Precision::bf16 : Precision::f32; }

std::string describe_machine() {
  return fmt::format("{}, {}{}, {} thread{}", instruction_set(), kernels::blas::kernel_name(),
                     kernels::blas::is_fit() ? "" : " (unused)", num_threads(), num_threads() == 1 ? "" : "s");
}

}  // namespace reel
