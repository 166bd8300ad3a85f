#include <reel/core/cpu/loops.h>
#include <reel/core/creation.h>
#include <reel/ops/cpu/logic.h>

#include <algorithm>
#include <functional>

namespace reel::kernels {

Tensor compare(Comparison op, const Tensor& a, const Tensor& b, const Shape& shape) {
  Tensor y = empty(shape, {DType::boolean, a.device()});
  with_element(a.dtype(), [&]<class T>() {
    const auto test = [&](const Tensor& left, auto holds, const Tensor& right) {
      for_each_run(y, {left, right}, 1, [holds](const Run run) {
        const auto* first = run.in<Plain<T>>(0);
        std::transform(first, first + run.size, run.in<Plain<T>>(1), run.out<uint8_t>(), holds);
      });
    };
    // clang-format off
    switch (op) {
      case Comparison::equal:         return test(a, std::equal_to(), b);
      case Comparison::not_equal:     return test(a, std::not_equal_to(), b);
      case Comparison::less:          return test(a, std::less(), b);
      case Comparison::less_equal:    return test(a, std::less_equal(), b);
      case Comparison::greater:       return test(b, std::less(), a);
      case Comparison::greater_equal: return test(b, std::less_equal(), a);
    }
    // clang-format on
  });
  return y;
}

Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b, const Shape& shape) {
  Tensor y = empty(shape, a.type());
  with_element(a.dtype(), [&]<class T>() {
    for_each_run(y, {condition, a, b}, 1, [](const Run run) {
      for (int64_t i = 0; i < run.size; ++i) {
        // Both are read first, or the compiler would branch.
        const Plain<T> if_true = run.in<Plain<T>>(1)[i];
        const Plain<T> if_false = run.in<Plain<T>>(2)[i];
        run.out<Plain<T>>()[i] = run.in<uint8_t>(0)[i] != 0 ? if_true : if_false;
      }
    });
  });
  return y;
}

}  // namespace reel::kernels
