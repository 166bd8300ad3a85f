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
      for_each_row(y, {left, right}, 2, [holds](const Row row) {
        for (int64_t i = 0; i < row.size; ++i) row.out<bool>()[i] = holds(row.in<T>(0)[i], row.in<T>(1)[i]);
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
    for_each_row(y, {condition, a, b}, 2, [](const Row row) {
      if (row.in<bool>(0).stride == 0 && row.out<T>().stride == 1) {  // one choice for the row, as at a padded step
        const auto chosen = row.in<T>(row.in<bool>(0)[0] ? 1 : 2);
        if (chosen.stride == 1) {
          std::copy_n(chosen.data, row.size, row.out<T>().data);
          return;
        }
        if (chosen.stride == 0) {
          std::fill_n(row.out<T>().data, row.size, chosen[0]);
          return;
        }
      }
      for (int64_t i = 0; i < row.size; ++i) {
        const std::array<T, 2> choices{row.in<T>(2)[i], row.in<T>(1)[i]};  // indexed: a branch would be mispredicted
        row.out<T>()[i] = choices[row.in<bool>(0)[i]];
      }
    });
  });
  return y;
}

}  // namespace reel::kernels
