#include <reel/core/cpu/basic.h>
#include <reel/core/cpu/loops.h>
#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/ops/cpu/blas.h>
#include <reel/ops/cpu/gemm.h>

#include <algorithm>

namespace reel::kernels {
namespace {

constexpr int64_t largest_size = INT32_MAX;  // BLAS counts in 32 bits
constexpr int64_t tile = 16;                 // threads split a product at multiples of this

/// A stack of matrices in a layout that BLAS takes. Any other, such as a broadcast matrix, is copied.
class Matrices {
 public:
  explicit Matrices(const Tensor& x) : x_(x) {
    if (!describe()) {
      x_ = clone(x);
      describe();
    }
  }

  /// `first` is the tensor's first element.
  template <class T>
  blas::Matrix<T> at(T* first, int64_t index) const {
    for (int64_t d = x_.dim() - 3; index > 0; index /= x_.shape()[d--])
      first += index % x_.shape()[d] * x_.strides()[d];
    return {first, leading_, transposed_};
  }

  template <class T>
  blas::Matrix<const T> at(int64_t index) const {
    return at(x_.data<T>(), index);
  }

 private:
  bool describe() {
    for (bool transposed : {false, true}) {
      const int64_t along = x_.dim() - (transposed ? 2 : 1), across = x_.dim() - (transposed ? 1 : 2);
      const int64_t length = x_.shape()[along];
      transposed_ = transposed;
      leading_ = x_.shape()[across] == 1 ? length : x_.strides()[across];
      if ((length == 1 || x_.strides()[along] == 1) && leading_ >= length && leading_ <= largest_size) return true;
    }
    return false;
  }

  Tensor x_;
  int64_t leading_ = 0;
  bool transposed_ = false;
};

}  // namespace

void gemm(const Tensor& a, const Tensor& b, const Tensor& out, bool accumulate) {
  const int64_t m = out.size(-2), n = out.size(-1), k = a.size(-1);
  if (out.numel() == 0 || k == 0) return accumulate ? void() : fill(out, 0);
  if (std::max({m, n, k}) > largest_size) throw Error("matmul: {} x {} is too large for BLAS", a.shape(), b.shape());
  const Matrices left(a), right(b), results(out);

  // The work is a list of strips: each product of the stack, cut across its longer side. A thread's neighbouring
  // strips go in one call, since each call packs the operand that they share.
  const bool by_rows = m > n;
  const int64_t side = by_rows ? m : n, strips = (side + tile - 1) / tile, products = out.numel() / (m * n);
  const int64_t cost = std::min(side, tile) * k * (std::min(m, n) + 8) / 16;
  with_float(out.dtype(), [&]<class T>() {
    parallel_for(products * strips, cost, [&, c = out.mutable_data<T>()](int64_t begin, int64_t end) {
      for (int64_t i = begin / strips; i * strips < end; ++i) {
        const int64_t first = std::max<int64_t>(begin - i * strips, 0) * tile;
        const int64_t size = std::min((end - i * strips) * tile, side) - first;
        const int64_t row = by_rows ? first : 0, column = by_rows ? 0 : first;
        blas::multiply<T>(by_rows ? size : m, by_rows ? n : size, k, left.at<T>(i).from(row, 0),
                          right.at<T>(i).from(0, column), results.at(c, i).from(row, column), accumulate);
      }
    });
  });
}

Tensor gemm(const Tensor& a, const Tensor& b) {
  Tensor y = empty(resized(a.shape(), a.dim() - 1, b.size(-1)), a.type());
  gemm(a, b, y, false);
  return y;
}

}  // namespace reel::kernels
