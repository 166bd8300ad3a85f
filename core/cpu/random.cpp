#include <reel/core/cpu/loops.h>
#include <reel/core/cpu/random.h>

namespace reel::kernels {

void fill_integers(const Tensor& out, uint64_t key, int64_t low, int64_t high) {
  const auto first = static_cast<uint64_t>(low);
  const auto range = static_cast<uint64_t>(high) - first;
  parallel_for(out.numel(), 16, [=, y = writable<int64_t>(out)](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) y[i] = static_cast<int64_t>(first + random_word(key, i) % range);
  });
}

}  // namespace reel::kernels
