// Plain loops, which the compiler turns into each instruction set's vectors.
#include <reel/core/cpu/basic.h>
#include <reel/core/creation.h>
#include <reel/ops/cpu/logic.h>

#include <cstring>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/logic.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// `op` is not `greater` or `greater_equal`. All comes by value: a byte that is stored might alias a reference.
template <class T>
void compare_elements(const T* a, const T* b, uint8_t* out, int64_t size, Comparison op) {
  if (op == Comparison::less) {
    for (int64_t i = 0; i < size; ++i) out[i] = a[i] < b[i];
  } else if (op == Comparison::less_equal) {
    for (int64_t i = 0; i < size; ++i) out[i] = a[i] <= b[i];
  } else {
    const uint8_t flips = op == Comparison::not_equal;
    for (int64_t i = 0; i < size; ++i) out[i] = (a[i] == b[i]) ^ flips;
  }
}

void compare_run(const Run& run, DType dtype, Comparison op) {
  with_element(dtype, [&]<class E>() {
    compare_elements(run.in<Plain<E>>(0), run.in<Plain<E>>(1), run.out<uint8_t>(), run.size, op);
  });
}

template <class T>
void choose(const Run run) {
  for (int64_t i = 0; i < run.size; ++i) {
    // Both are read first, or the compiler would branch.
    const T if_true = run.in<T>(1)[i];
    const T if_false = run.in<T>(2)[i];
    run.out<T>()[i] = run.in<uint8_t>(0)[i] != 0 ? if_true : if_false;
  }
}

void where_run(const Run& run, int64_t element_size) {
  if (element_size == 1) return choose<uint8_t>(run);
  (element_size == 4 ? choose<uint32_t> : choose<uint64_t>)(run);
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(compare_run);
Tensor compare(Comparison op, const Tensor& a, const Tensor& b, const Shape& shape) {
  if (op == Comparison::greater) return compare(Comparison::less, b, a, shape);
  if (op == Comparison::greater_equal) return compare(Comparison::less_equal, b, a, shape);
  const DType dtype = a.dtype();
  Tensor y = empty_beside(shape, {DType::boolean, a.device()}, {a, b});
  for_each_run(y, {a, b}, 1, [=](const Run& run) { REEL_DISPATCH(compare_run)(run, dtype, op); });
  return y;
}

HWY_EXPORT(where_run);
Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b, const Shape& shape) {
  const int64_t size = element_size(a.dtype());
  Tensor y = empty_beside(shape, a.type(), {a, b, condition});
  for_each_run(y, {condition, a, b}, 1, [=](const Run& run) { REEL_DISPATCH(where_run)(run, size); });
  return y;
}

Tensor triangle(const Tensor& x, int64_t diagonal, bool is_lower) {
  Tensor y = empty(x.shape(), x.type());
  if (y.numel() == 0) return y;
  const Tensor values = dense(x);
  const int64_t rows = x.size(-2);
  const int64_t columns = x.size(-1);
  const int64_t size = element_size(x.dtype());
  const int64_t first_cut = std::clamp(diagonal, -rows, columns) + (is_lower ? 1 : 0);  // where the top row changes
  const std::byte* in = detail::Access::bytes(values);
  parallel_for(y.numel() / columns, columns + 16,
               [=, out = detail::Access::mutable_bytes(y)](int64_t begin, int64_t end) {
                 for (int64_t row = begin; row < end; ++row) {
                   const int64_t left = std::clamp<int64_t>(first_cut + row % rows, 0, columns) * size;  // in bytes
                   const int64_t right = columns * size - left;
                   const int64_t start = row * columns * size;
                   const int64_t kept = is_lower ? start : start + left;
                   std::memcpy(out + kept, in + kept, is_lower ? left : right);
                   std::memset(out + (is_lower ? start + left : start), 0, is_lower ? right : left);
                 }
               });
  return y;
}

}  // namespace reel::kernels
#endif
