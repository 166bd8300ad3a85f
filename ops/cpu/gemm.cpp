// Chooses the kernel for a product, and shares the product among the threads.
#include <reel/core/cpu/basic.h>
#include <reel/core/cpu/encoded.h>
#include <reel/core/cpu/loops.h>
#include <reel/core/cpu/packed.h>
#include <reel/core/creation.h>
#include <reel/core/internal/access.h>
#include <reel/core/internal/geometry.h>
#include <reel/core/internal/precision.h>
#include <reel/core/internal/registration.h>
#include <reel/core/internal/tape_state.h>
#include <reel/core/internal/view.h>
#include <reel/core/internal/work.h>
#include <reel/core/threads.h>
#include <reel/ops/cpu/blas.h>
#include <reel/ops/cpu/dots.h>
#include <reel/ops/cpu/gemm.h>

#include <algorithm>
#include <optional>

namespace reel::kernels {
namespace {

using detail::Access;

// Which kernel gets a product [m, k] x [k, n].
constexpr int64_t longest_tiny_side = 4;  // as of rotations and poses, which come in large batches
constexpr int64_t least_large = 1 << 18;  // m * n * k. Below this, neither OpenBLAS nor bf16 repays its setup
constexpr int64_t widest_thin = 128;      // on a product this thin, OpenBLAS is behind Reel's tiles

// A product by a weight is shared out by rows if the weight is small, and each thread gets enough of them.
constexpr int64_t most_for_one_thread = 1 << 12;  // m * n * k
constexpr int64_t least_large_weight = 1 << 20;   // elements
constexpr int64_t least_rows_per_thread = 12;

/// The matrices of a tensor [..., rows, columns], in a layout that the kernels take. Any other layout is copied.
template <class T>
class Matrices {
 public:
  /// A single row or column fits both layouts. It counts as transposed if that is preferred.
  Matrices(const Tensor& x, bool prefer_transposed) : x_(&x) {
    while (!try_layout(prefer_transposed) && !try_layout(!prefer_transposed)) x_ = &copy_.emplace(clone(x));
    first_.data = reinterpret_cast<T*>(std::is_const_v<T> ? Access::bytes(*x_) : Access::mutable_bytes(*x_));
  }

  Matrix<T> operator[](int64_t index) const {
    Matrix<T> matrix = first_;
    matrix.data += offset_of_matrix(*x_, index);
    return matrix;
  }

  bool is_weight() const { return Access::is_weight(*x_); }

 private:
  /// Sets `first_` to a layout, and tells whether the tensor has it.
  bool try_layout(bool transposed) {
    const int64_t along = x_->dim() - (transposed ? 2 : 1);
    const int64_t across = x_->dim() - (transposed ? 1 : 2);
    const int64_t length = x_->shape()[along];
    first_ = {nullptr, x_->shape()[across] == 1 ? length : x_->strides()[across], transposed};
    return (length == 1 || x_->strides()[along] == 1) && first_.leading >= length;
  }

  const Tensor* x_;
  std::optional<Tensor> copy_;
  Matrix<T> first_{};
};

template <class T>
Tensor packed(Matrix<const T> b, int64_t k, int64_t n, const PackedKernel<T>& kernel) {
  const int64_t width = kernel.panel_columns;
  const int64_t size = kernel.panel_size(k);
  const int64_t count = (n + width - 1) / width;
  Tensor panels = empty({count, size}, dtype_of<T>);
  parallel_for(count, k * width, [&, out = writable<T>(panels)](int64_t begin, int64_t end) {
    kernel.pack(b.from(0, begin * width), k, std::min(end * width, n) - begin * width, out + begin * size);
  });
  return panels;
}

/// The packed form of a weight b [k, n], which its storage keeps until the weight changes.
template <class T>
Tensor panels_of(const Tensor& weight, Matrix<const T> b, int64_t k, int64_t n, const PackedKernel<T>& kernel) {
  const detail::Storage& storage = Access::elements(weight);
  detail::PackedCopies& copies = storage.registration->packed;
  const detail::PackedCopies::Key key{&kernel, b.data, k, n, b.leading, b.transposed};
  const uint64_t version = storage.version;
  Tensor panels = copies.find(key, version);
  if (panels.defined()) return panels;

  panels = packed(b, k, n, kernel);
  if (!storage.is_exposed) copies.add(key, version, panels);
  return panels;
}

/// The smallest part of a product that a thread takes.
struct Strip {
  int64_t rows;     ///< if the product is cut by rows
  int64_t columns;  ///< if it is cut by columns
  bool by_rows;
};

/// Such a product is cut by rows.
template <class T>
bool is_tall(const Product<T>& p) {
  return 2 * p.m > p.n;
}

/// Whether equal threads would wait for a tenth of their time or more.
bool is_uneven(int64_t strips) {
  const int64_t threads = num_threads();
  return 10 * ((strips + threads - 1) / threads * threads) >= 11 * strips;
}

/// Cuts each of `count` products into strips, and shares those among the threads. A thread's neighbouring strips go in
/// one call of `multiply(part, its first column)`, since they share a factor.
template <class T, class ProductAt, class Multiply>
void share_out(int64_t count, const ProductAt& product_at, Strip strip, const Multiply& multiply) {
  const Product<T> first = product_at(0);
  const bool by_rows = strip.by_rows;
  const int64_t cut_side = by_rows ? first.m : first.n;
  const int64_t whole_side = by_rows ? first.n : first.m;
  const int64_t width = by_rows ? strip.rows : strip.columns;
  const int64_t strips = (cut_side + width - 1) / width;

  // A strip costs its multiply-adds, and the reading of its factors, which counts as a few more rows and columns.
  constexpr int64_t multiply_adds_per_addition = 16;
  constexpr int64_t lines_for_reading = 8;
  const int64_t lines = std::min(cut_side, width) + (by_rows ? lines_for_reading / strips : 0);
  const int64_t cost = lines * first.k * (whole_side + lines_for_reading) / multiply_adds_per_addition;

  parallel_for(count * strips, cost, [&](int64_t begin, int64_t end) {
    [[maybe_unused]] const WithoutSubnormals mode;
    for (int64_t i = begin == 0 ? 0 : begin / strips; i * strips < end; ++i) {
      const int64_t at = std::max<int64_t>(begin - i * strips, 0) * width;
      const int64_t size = std::min((end - i * strips) * width, cut_side) - at;
      const Product<T> whole = i == 0 ? first : product_at(i);
      if (by_rows) {
        multiply(whole.part(at, size, 0, whole_side), 0);
      } else {
        multiply(whole.part(0, whole.m, at, size), at);
      }
    }
  });
}

/// What a product is added to.
template <class T>
Matrix<const T> start_of(Matrix<T> c, bool accumulate, const Tensor& bias) {
  if (accumulate) return {c.data, c.leading};
  return {bias.defined() ? bias.data<T>() : nullptr, 0};
}

/// Plain loops, for a product too small to fill a vector. K is its inner size.
template <int64_t K, class T>
void multiply_tiny(const Product<T>& p) {
  const int64_t a_step = p.a.column_stride();
  const int64_t b_step = p.b.row_stride();
  for (int64_t row = 0; row < p.m; ++row) {
    const T* a = p.a.at(row, 0);
    for (int64_t column = 0; column < p.n; ++column) {
      const T* b = p.b.at(0, column);
      T sum = p.start.data ? p.start.data[row * p.start.leading + column] : 0;
      for (int64_t i = 0; i < K; ++i) sum += a[i * a_step] * b[i * b_step];
      p.c.data[row * p.c.leading + column] = sum;
    }
  }
}

template <class T>
bool is_large(const Product<T>& p) {
  return p.m * p.n * p.k >= least_large;
}

template <class T>
bool suits_bf16(const Product<T>& p) {
  return std::is_same_v<T, float> && is_large(p) && std::min({p.m, p.n, p.k}) >= least_bf16_side;
}

/// A transposed left factor is that of a weight's gradient, where OpenBLAS is a little behind Reel's tiles.
template <class T>
bool suits_blas(const Product<T>& p) {
  const bool is_vector = std::min(p.m, p.n) == 1;
  const bool is_wide = std::min({p.m, p.n, p.k}) > widest_thin && !p.a.transposed;
  const bool fits_32_bits = std::max({p.m, p.n, p.k, p.a.leading, p.b.leading, p.c.leading}) <= INT32_MAX;
  return is_large(p) && (is_vector || is_wide) && fits_32_bits && blas::is_fit();
}

/// Each chunk of rows would otherwise pack the whole right factor again.
template <class T>
bool suits_packing_once(const Product<T>& p) {
  constexpr int64_t least_side = 64;
  constexpr int64_t largest_right = 1 << 20;  // elements; the copy should stay in the cache
  return num_threads() > 1 && is_tall(p) && std::min({p.m, p.n, p.k}) >= least_side && p.k * p.n <= largest_right;
}

template <class T>
bool suits_dots(const Product<T>& p) {
  return !p.a.transposed && p.b.transposed && (p.m <= most_dot_rows || p.n <= most_dot_columns);
}

template <class T>
void multiply_by_panels(const Product<T>& product, const PackedKernel<T>& kernel, const T* panels) {
  if (product.m * product.n * product.k <= most_for_one_thread) {
    [[maybe_unused]] const WithoutSubnormals mode;
    return kernel.multiply(product, panels);
  }

  // The ops around a product share out rows, so doing the same leaves each row in one core's cache.
  const bool prefer_rows =
      product.n * product.k < least_large_weight && product.m >= least_rows_per_thread * num_threads();
  const auto by_panels = [&](const Product<T>& p, int64_t column) {
    const int64_t skipped = column == 0 ? 0 : column / kernel.panel_columns * kernel.panel_size(p.k);
    kernel.multiply(p, panels + skipped);
  };
  const bool by_rows = prefer_rows || is_tall(product);
  const int64_t tiles = (product.m + kernel.tile_rows - 1) / kernel.tile_rows;
  const int64_t columns = (product.n + kernel.panel_columns - 1) / kernel.panel_columns;
  if (num_threads() <= 2 || !is_uneven(by_rows ? tiles : columns)) {
    const auto only_product = [&](int64_t) { return product; };
    return share_out<T>(1, only_product, {kernel.tile_rows, kernel.panel_columns, by_rows}, by_panels);
  }

  // One side has too few strips for so many threads. So bands of rows are each cut by columns.
  int64_t bands = 1;
  while (is_uneven(bands * columns) && 2 * (bands + 1) <= tiles) ++bands;
  const auto band = [&](int64_t i) {
    const int64_t top = product.m * i / bands;
    return product.part(top, product.m * (i + 1) / bands - top, 0, product.n);
  };
  share_out<T>(bands, band, {kernel.tile_rows, kernel.panel_columns, false}, by_panels);
}

/// out [m, n] = a [m, k] @ the weight that `panels` hold, plus a bias or what was there.
template <class T>
void multiply_by_weight(const Tensor& a, const PackedKernel<T>& kernel, const T* panels, const Tensor& out,
                        bool accumulate, const Tensor& bias) {
  const int64_t rank = out.dim();
  const Matrices<const T> left(a, false);
  const Matrix<T> c = Matrices<T>(out, false)[0];
  const Product<T> product{.m = out.shape()[rank - 2],
                           .n = out.shape()[rank - 1],
                           .k = a.shape()[rank - 1],
                           .a = left[0],
                           .b = {nullptr, 0},
                           .c = c,
                           .start = start_of(c, accumulate, bias)};
  detail::work.flops += 2 * product.m * product.n * product.k;
  multiply_by_panels(product, kernel, panels);
}

template <class T>
void multiply(const Tensor& a, const Tensor& b, const Tensor& out, bool accumulate, const Tensor& bias) {
  const int64_t rank = out.dim();
  const int64_t m = out.shape()[rank - 2];
  const int64_t n = out.shape()[rank - 1];
  const int64_t k = a.shape()[rank - 1];
  const int64_t count = rank == 2 ? 1 : out.numel() / (m * n);
  const Matrices<const T> right(b, n == 1);
  if (count == 1 && n >= narrowest_weight && right.is_weight()) {
    const PackedKernel<T>& kernel = packed_kernel<T>(precision_for_weight(precision(), n, k));
    const Tensor panels = panels_of(b, right[0], k, n, kernel);
    return multiply_by_weight(a, kernel, panels.data<T>(), out, accumulate, bias);
  }

  detail::work.flops += 2 * count * m * n * k;
  const Matrices<const T> left(a, false);
  const Matrices<T> results(out, false);
  const auto product_at = [&](int64_t i) {
    const Matrix<T> c = results[i];
    return Product<T>{m, n, k, left[i], right[i], c, start_of(c, accumulate, bias)};
  };
  const Product<T> first = product_at(0);
  const bool in_bf16 = suits_bf16(first) && precision() == Precision::bf16;
  const bool goes_to_blas = !in_bf16 && suits_blas(first);
  const PackedKernel<T>& kernel = packed_kernel<T>(in_bf16 ? Precision::bf16 : Precision::f32);
  if (count == 1 && !goes_to_blas && suits_packing_once(first)) {
    const Tensor panels = packed(first.b, k, n, kernel);
    return multiply_by_panels(first, kernel, panels.data<T>());
  }
  if (std::max({m, n, k}) <= longest_tiny_side) {
    constexpr std::array by_depth{multiply_tiny<1, T>, multiply_tiny<2, T>, multiply_tiny<3, T>, multiply_tiny<4, T>};
    return parallel_for(count, 64, [&, multiply = by_depth[k - 1]](int64_t begin, int64_t end) {
      [[maybe_unused]] const WithoutSubnormals mode;
      for (int64_t i = begin; i < end; ++i) multiply(product_at(i));
    });
  }
  if (goes_to_blas) {
    const auto by_blas = [](const Product<T>& p, int64_t) { blas::multiply(p); };
    return share_out<T>(count, product_at, {.rows = 16, .columns = 16, .by_rows = is_tall(first)}, by_blas);
  }
  if (suits_dots(first)) {
    const auto by_dots = [](const Product<T>& p, int64_t) { multiply_by_dots(p); };
    return share_out<T>(count, product_at, {.rows = 4, .columns = 4, .by_rows = is_tall(first)}, by_dots);
  }
  const auto by_tiles = [&](const Product<T>& p, int64_t) { kernel.multiply(p, nullptr); };
  share_out<T>(count, product_at, {kernel.tile_rows, kernel.panel_columns, is_tall(first)}, by_tiles);
}

/// A weight's kernel rounds the other factor too. Under a tape it runs only where this thread's precision asks for
/// that, so that gradients are those of the function that was computed.
bool can_read_panels(const EncodedMatrix& matrix, const detail::WeightBlock& block) {
  const bool is_asked =
      matrix.precision() == precision() || (is_quantized(matrix.precision()) && is_quantized(precision()));
  const bool may_round = matrix.precision() == Precision::f32 || is_asked || !detail::TapeState::innermost;
  return may_round && !detail::is_widening() && block.is_transposed && block.inputs == matrix.inputs();
}

/// `b` is a part of an encoded weight. It is decoded, and packed once for all threads.
void multiply_by_decoded(const Tensor& a, const Tensor& b, const Tensor& out, bool accumulate, const Tensor& bias) {
  with_float(out.dtype(), [&]<class T>() {
    const PackedKernel<T>& kernel = packed_kernel<T>(precision() == Precision::bf16 ? Precision::bf16 : Precision::f32);
    const Tensor values = decoded_view(b);
    const Tensor panels = packed(Matrices<const T>(values, false)[0], b.size(0), b.size(1), kernel);
    multiply_by_weight(a, kernel, panels.data<T>(), out, accumulate, bias);
  });
}

void multiply_by_encoded(const Tensor& a, const Tensor& b, const Tensor& out, bool accumulate, const Tensor& bias) {
  const EncodedMatrix& matrix = *EncodedMatrix::of(b);
  const std::optional<detail::WeightBlock> block = detail::WeightBlock::of(b);
  if (!block) Access::storage(b).refuse_encoded();
  const int64_t into_panel = block->first_output % matrix.kernel().panel_columns;
  if (can_read_panels(matrix, *block) && into_panel > 0) {  // it takes the first panel whole, and drops the surplus
    const Tensor wider = gemm(a, view::sliced(b, 1, -into_panel, into_panel + block->outputs));
    const Tensor own = view::sliced(wider, 1, into_panel, block->outputs);
    if (!accumulate && !bias.defined()) return copy(own, out);
    return add(own, accumulate ? out : bias, out);
  }
  if (can_read_panels(matrix, *block)) {
    return multiply_by_weight<float>(a, matrix.kernel(), matrix.panel(block->first_output), out, accumulate, bias);
  }

  // Otherwise some of its outputs at a time are decoded. They are columns of the result, or else of `a`.
  const int64_t step = EncodedMatrix::rows_at_once(matrix.inputs());
  const int64_t slabs = (block->outputs + step - 1) / step;
  const int64_t size = (block->outputs + slabs - 1) / slabs;
  for (int64_t first = 0; first < block->outputs; first += size) {
    const auto slab = [&](const Tensor& x, int64_t dim) {
      return x.defined() ? view::sliced(x, dim, first, std::min(size, block->outputs - first)) : x;
    };
    if (block->is_transposed) {
      multiply_by_decoded(a, slab(b, 1), slab(out, 1), accumulate, slab(bias, 0));
    } else {
      multiply_by_decoded(slab(a, 1), slab(b, 0), out, accumulate || first > 0, bias);
    }
  }
}

void multiply(const Tensor& a, const Tensor& b, const Tensor& out, bool accumulate, const Tensor& bias) {
  if (out.numel() > 0 && a.numel() > 0) {
    if (EncodedMatrix::of(b)) return multiply_by_encoded(a, b, out, accumulate, bias);
    return with_float(out.dtype(), [&]<class T>() { multiply<T>(a, b, out, accumulate, bias); });
  }
  // The product is empty, or all zeros.
  if (accumulate) return;
  if (bias.defined()) return copy(bias, out);
  fill(out, 0);
}

}  // namespace

void gemm(const Tensor& a, const Tensor& b, const Tensor& out, bool accumulate) { multiply(a, b, out, accumulate, {}); }

Tensor gemm(const Tensor& a, const Tensor& b, const Tensor& bias) {
  Tensor y = empty(resized(a.shape(), a.dim() - 1, b.shape()[b.dim() - 1]), a.type());
  multiply(a, b, y, false, bias.is_contiguous() ? bias : clone(bias));
  return y;
}

}  // namespace reel::kernels
