#include <reel/core/cpu/basic.h>
#include <reel/core/cpu/loops.h>
#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/ops/cpu/cumulative.h>

namespace reel::kernels {

Tensor scan(const Tensor& factors, const Tensor& terms, int64_t dim, bool from_the_end) {
  const Tensor values = dense(terms);
  const Tensor scales = factors.defined() ? dense(factors) : Tensor();
  Tensor y = empty(terms.shape(), terms.type());
  const Around at(terms.shape(), dim);
  with_element(terms.dtype(), [&]<class T>() {
    using Total = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;  // unsigned wraps around
    const T* in = values.data<T>();
    const T* by = scales.defined() ? scales.data<T>() : nullptr;
    parallel_for(at.outer * at.inner, 4 * at.size, [&, out = writable<T>(y)](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t first = line / at.inner * at.size * at.inner + line % at.inner;
        Total total = 0;
        for (int64_t k = 0; k < at.size; ++k) {
          const int64_t i = first + (from_the_end ? at.size - 1 - k : k) * at.inner;
          if (by && k > 0) total *= by[i];
          total += in[i];
          out[i] = static_cast<T>(total);
        }
      }
    });
  });
  return y;
}

}  // namespace reel::kernels
