// Chooses the kernel for a product, and shares the product among the threads.
#include <reel/core/cpu/basic.h>
#include <reel/core/cpu/loops.h>
#include <reel/core/creation.h>
#include <reel/core/internal/access.h>
#include <reel/core/internal/geometry.h>
#include <reel/core/internal/registration.h>
#include <reel/core/internal/work.h>
#include <reel/core/threads.h>
#include <reel/ops/cpu/blas.h>
#include <reel/ops/cpu/dots.h>
#include <reel/ops/cpu/gemm.h>
#include <reel/ops/cpu/packed.h>

#include <algorithm>
#include <optional>

namespace reel::kernels {
namespace {

using detail::Access;

/// A stack of matrices in a layout that the kernels take. Any other, such as a broadcast matrix, is copied.
template <class T>
class Matrices {
 public:
  /// A single row or column fits both layouts, and gets the `preferred`.
  Matrices(const Tensor& x, bool preferred) : x_(&x) {
    while (!describe(preferred) && !describe(!preferred)) x_ = &copy_.emplace(clone(x));
    first_.data = reinterpret_cast<T*>(std::is_const_v<T> ? Access::bytes(*x_) : Access::mutable_bytes(*x_));
  }

  Matrix<T> operator[](int64_t index) const {
    Matrix<T> matrix = first_;
    for (int64_t d = x_->dim() - 3; index > 0; index /= x_->shape()[d--]) {
      matrix.data += index % x_->shape()[d] * x_->strides()[d];
    }
    return matrix;
  }

  bool is_weight() const { return Access::is_weight(*x_); }

 private:
  bool describe(bool transposed) {
    const int64_t along = x_->dim() - (transposed ? 2 : 1), across = x_->dim() - (transposed ? 1 : 2);
    const int64_t length = x_->shape()[along];
    first_ = {nullptr, x_->shape()[across] == 1 ? length : x_->strides()[across], transposed};
    return (length == 1 || x_->strides()[along] == 1) && first_.leading >= length;
  }

  const Tensor* x_;
  std::optional<Tensor> copy_;
  Matrix<T> first_{};
};

template <class T>
Tensor panels_of(const Tensor& weight, Matrix<const T> b, int64_t k, int64_t n, const PackedKernel<T>& kernel) {
  const detail::Storage& storage = Access::elements(weight);
  detail::PackedCopies& copies = storage.registration->packed;
  const detail::PackedCopies::Key key{&kernel, b.data, k, n, b.leading, b.transposed};
  const uint64_t version = storage.version;
  Tensor panels = copies.find(key, version);
  if (panels.defined()) return panels;

  const int64_t width = kernel.panel_columns;
  const int64_t size = kernel.panel_size(k);
  const int64_t count = (n + width - 1) / width;
  panels = empty({count, size}, weight.type());
  parallel_for(count, k * width, [&, out = writable<T>(panels)](int64_t begin, int64_t end) {
    kernel.pack(b.from(0, begin * width), k, std::min(end * width, n) - begin * width, out + begin * size);
  });
  if (!storage.is_exposed) copies.add(key, version, panels);
  return panels;
}

/// A stack of products, as a list of strips: each product cut across one side. A thread's neighbouring strips go in one
/// call of `multiply(part, its first column)`, since they share a factor.
template <class T, class Stack, class Multiply>
void share_out(int64_t count, const Stack& stack, int64_t rows, int64_t columns, const Multiply& multiply,
               bool prefer_rows = false) {
  const Product<T> first = stack(0);
  const bool by_rows = prefer_rows || 2 * first.m > first.n;
  const int64_t side = by_rows ? first.m : first.n, other = by_rows ? first.n : first.m;
  const int64_t width = by_rows ? rows : columns, strips = (side + width - 1) / width;
  const int64_t cost = (std::min(side, width) + (by_rows ? 8 / strips : 0)) * first.k * (other + 8) / 16;
  parallel_for(count * strips, cost, [&](int64_t begin, int64_t end) {
    [[maybe_unused]] const WithoutSubnormals mode;
    for (int64_t i = begin == 0 ? 0 : begin / strips; i * strips < end; ++i) {
      const int64_t at = std::max<int64_t>(begin - i * strips, 0) * width;
      const int64_t size = std::min((end - i * strips) * width, side) - at;
      const Product<T> whole = i == 0 ? first : stack(i);
      multiply(by_rows ? whole.part(at, size, 0, other) : whole.part(0, other, at, size), by_rows ? 0 : at);
    }
  });
}

template <class T>
void multiply(const Tensor& a, const Tensor& b, const Tensor& out, bool accumulate, const Tensor& bias) {
  const int64_t rank = out.dim(), m = out.shape()[rank - 2], n = out.shape()[rank - 1], k = a.shape()[rank - 1];
  const int64_t count = rank == 2 ? 1 : out.numel() / (m * n);
  detail::work.flops += 2 * count * m * n * k;

  const Precision asked = precision();
  const Matrices<const T> right(b, n == 1);
  const bool is_weight = count == 1 && n > 4 && right.is_weight();
  const Matrices<const T> left(a, false);
  const Matrices<T> results(out, false);
  const Matrix<const T> start{bias.defined() ? bias.data<T>() : nullptr, 0};
  const auto stack = [&](int64_t i) {
    const Matrix<T> c = results[i];
    return Product<T>{m, n, k, left[i], right[i], c, accumulate ? Matrix<const T>{c.data, c.leading} : start};
  };

  if (is_weight) {
    const PackedKernel<T>& kernel = packed_kernel<T>(asked);
    const Tensor panels = panels_of(b, right[0], k, n, kernel);
    const auto by_panels = [&](const Product<T>& p, int64_t column) {
      kernel.multiply(p, panels.data<T>() + (column == 0 ? 0 : column / kernel.panel_columns * panels.shape()[1]));
    };
    // The ops around a product share out rows, so doing the same leaves each row in one core's cache.
    const bool prefer_rows = n * k < 1 << 20 && m >= 12 * num_threads();
    return share_out<T>(1, stack, kernel.tile_rows, kernel.panel_columns, by_panels, prefer_rows);
  }

  const bool is_large = m * n * k >= 1 << 18;
  const bool in_bf16 = asked == Precision::bf16 && sizeof(T) == 4 && is_large && std::min({m, n, k}) >= 32;
  // OpenBLAS is well behind our own tiles on a thin product, and a little on a weight's gradient.
  const bool suits_blas = std::min(m, n) == 1 || (std::min(m, n) > 32 && !left[0].transposed);
  if (is_large && !in_bf16 && suits_blas && blas::is_fit() &&
      std::max({m, n, k, left[0].leading, right[0].leading, results[0].leading}) <= INT32_MAX) {
    return share_out<T>(count, stack, 16, 16, [](const Product<T>& p, int64_t) { blas::multiply(p); });
  }
  if (!left[0].transposed && right[0].transposed && (m <= 12 || n <= 4)) {
    return share_out<T>(count, stack, 4, 4, [](const Product<T>& p, int64_t) { multiply_by_dots(p); });
  }
  const PackedKernel<T>& kernel = packed_kernel<T>(in_bf16 ? Precision::bf16 : Precision::f32);
  share_out<T>(count, stack, kernel.tile_rows, kernel.panel_columns,
               [&](const Product<T>& p, int64_t) { kernel.multiply(p, nullptr); });
}

void multiply(const Tensor& a, const Tensor& b, const Tensor& out, bool accumulate, const Tensor& bias) {
  if (out.numel() > 0 && a.numel() > 0) {
    with_float(out.dtype(), [&]<class T>() { multiply<T>(a, b, out, accumulate, bias); });
  } else if (!accumulate) {
    bias.defined() ? copy(bias, out) : fill(out, 0);
  }
}

}  // namespace

void gemm(const Tensor& a, const Tensor& b, const Tensor& out, bool accumulate) { multiply(a, b, out, accumulate, {}); }

Tensor gemm(const Tensor& a, const Tensor& b, const Tensor& bias) {
  Tensor y = empty(resized(a.shape(), a.dim() - 1, b.shape()[b.dim() - 1]), a.type());
  multiply(a, b, y, false, bias.is_contiguous() ? bias : clone(bias));
  return y;
}

}  // namespace reel::kernels
