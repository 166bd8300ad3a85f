#include <reel/core/cpu/product.h>
#include <reel/core/creation.h>
#include <reel/ops/cpu/stencil.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/stencil.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// One thread's room, and its steps on a group of planes. Each member holds a vector for each position.
template <class T>
class Interleaved {
 public:
  static constexpr int64_t n = lanes<T>;

  /// Results are gathered in bands of rows, which stay in the first-level cache.
  Interleaved(const Stencil& stencil, const StencilPlanes& planes)
      : s_(stencil),
        planes_(planes),
        band_rows_(std::max<int64_t>(band_positions / s_.across.result, 1)),
        room_(zeros({n * (bordered_size() + band_rows_ * s_.across.result + s_.filter_size + 1)}, dtype_of<T>)),
        bordered_(writable<T>(room_)),
        band_(bordered_ + n * bordered_size()),
        filters_(band_ + n * band_rows_ * s_.across.result) {}

  void apply(int64_t first, const T* filters, const T* bias, T* results) const {
    take_sources(first);
    for (int64_t lane = 0; lane < n; ++lane) {
      const int64_t channel = (first + lane) % planes_.channels;
      for (int64_t k = 0; k < s_.filter_size; ++k) filters_[k * n + lane] = filters[channel * s_.filter_size + k];
      filters_[s_.filter_size * n + lane] = bias ? bias[channel] : 0;
    }
    const int64_t width = s_.across.result;
    for (int64_t top = 0; top < s_.down.result; top += band_rows_) {
      const int64_t rows = std::min(band_rows_, s_.down.result - top);
      for (int64_t row = 0; row < rows; ++row) apply_to_row(top + row, band_ + row * width * n);
      T* to = results + first * s_.result_size() + top * width;
      copy_patch(Patch::of(band_, 1, n), Patch::of(to, s_.result_size(), 1), count_from(first), rows * width,
                 sizeof(T));
    }
  }

  void correlate(int64_t first, const T* upstream, T* filters) const {
    take_sources(first);
    std::fill_n(filters_, s_.filter_size * n, 0);
    const int64_t width = s_.across.result;
    for (int64_t top = 0; top < s_.down.result; top += band_rows_) {
      const int64_t rows = std::min(band_rows_, s_.down.result - top);
      const T* from = upstream + first * s_.result_size() + top * width;
      copy_patch(Patch::of(from, 1, s_.result_size()), Patch::of(band_, n, 1), rows * width, count_from(first),
                 sizeof(T));
      for (size_t tap = 0; tap < s_.taps[0].size(); tap += taps_at_once) correlate_band(top, rows, tap);
    }
    T* to = filters + first * s_.filter_size;
    copy_patch(Patch::of(filters_, 1, n), Patch::of(to, s_.filter_size, 1), count_from(first), s_.filter_size,
               sizeof(T));
  }

 private:
  static constexpr int64_t band_positions = 256;
  static constexpr int64_t results_at_once = 7;  // the usual widths are its multiples
  static constexpr size_t taps_at_once = 9;

  int64_t bordered_size() const { return s_.down.bordered * s_.across.bordered; }
  int64_t count_from(int64_t first) const { return std::min(n, planes_.count - first); }

  /// Lanes past the last plane repeat it. The border is never written, and so stays zeros.
  void take_sources(int64_t first) const {
    const int64_t size = s_.source_size();
    const int64_t width = s_.across.source;
    const int64_t gap = (s_.across.bordered - width) * n;
    const int64_t last = count_from(first) - 1;
    const T* from = static_cast<const T*>(planes_.source) + first * size;
    T* to = bordered_ + (s_.down.border * s_.across.bordered + s_.across.border) * n;
    int64_t column = 0;
    for (auto block : Blocks<T>(size)) {
      Square<T> square{};
#pragma GCC unroll 16
      for (int64_t lane = 0; lane < n; ++lane) square[lane] = block.load(from + (lane < last ? lane : last) * size);
      square = transposed<T>(square);
#pragma GCC unroll 16
      for (int64_t i = 0; i < n; ++i) {
        if (i >= block.count) break;
        hn::StoreU(square[i], Tag<T>(), to);
        ++column;
        to += column == width ? n + gap : n;
        column = column == width ? 0 : column;
      }
    }
  }

  template <int64_t Count>
  HWY_INLINE void weigh(const std::vector<Stencil::Tap>& taps, const T* in, int64_t in_step, T* out,
                        int64_t out_step) const {
    std::array<Vec<T>, Count> sums{};
#pragma GCC unroll 8
    for (int64_t i = 0; i < Count; ++i) sums[i] = hn::LoadU(Tag<T>(), filters_ + s_.filter_size * n);
    for (const Stencil::Tap tap : taps) {
      const Vec<T> weight = hn::LoadU(Tag<T>(), filters_ + tap.weight * n);
      const T* at = in + tap.offset * n;
#pragma GCC unroll 8
      for (int64_t i = 0; i < Count; ++i) sums[i] = hn::MulAdd(weight, hn::LoadU(Tag<T>(), at + i * in_step), sums[i]);
    }
#pragma GCC unroll 8
    for (int64_t i = 0; i < Count; ++i) hn::StoreU(sums[i], Tag<T>(), out + i * out_step);
  }

  /// The last run of a phase's results overlaps the one before.
  void apply_to_row(int64_t row, T* out) const {
    const Stencil::Side across = s_.across;
    const T* in = bordered_ + row / s_.down.phases * s_.down.step * across.bordered * n;
    const int64_t in_step = across.step * n;
    const int64_t out_step = across.phases * n;
    for (int64_t phase = 0; phase < across.phases; ++phase) {
      const std::vector<Stencil::Tap>& taps = s_.taps[row % s_.down.phases * across.phases + phase];
      const int64_t count = (across.result - phase + across.phases - 1) / across.phases;
      T* to = out + phase * n;
      if (count < results_at_once) {
        for (int64_t i = 0; i < count; ++i) weigh<1>(taps, in + i * in_step, 0, to + i * out_step, 0);
        continue;
      }
      for (int64_t next = 0; next < count; next += results_at_once) {
        const int64_t i = std::min(next, count - results_at_once);
        weigh<results_at_once>(taps, in + i * in_step, in_step, to + i * out_step, out_step);
      }
    }
  }

  /// Adds to the gradients of some taps from `first_tap` on. Past the last tap, it repeats that one and drops the sum.
  void correlate_band(int64_t top, int64_t rows, size_t first_tap) const {
    const std::vector<Stencil::Tap>& taps = s_.taps[0];
    std::array<int64_t, taps_at_once> offsets{};
    std::array<Vec<T>, taps_at_once> sums{};
#pragma GCC unroll 9
    for (size_t i = 0; i < taps_at_once; ++i) {
      offsets[i] = taps[std::min(first_tap + i, taps.size() - 1)].offset * n;
      sums[i] = splat<T>(0);
    }
    const T* upstream = band_;
    for (int64_t row = top; row < top + rows; ++row) {
      const T* in = bordered_ + row * s_.down.step * s_.across.bordered * n;
      for (int64_t column = 0; column < s_.across.result; ++column) {
        const Vec<T> g = hn::LoadU(Tag<T>(), upstream);
#pragma GCC unroll 9
        for (size_t i = 0; i < taps_at_once; ++i) {
          sums[i] = hn::MulAdd(g, hn::LoadU(Tag<T>(), in + offsets[i]), sums[i]);
        }
        upstream += n;
        in += s_.across.step * n;
      }
    }
#pragma GCC unroll 9
    for (size_t i = 0; i < taps_at_once; ++i) {
      if (first_tap + i >= taps.size()) break;
      T* total = filters_ + taps[first_tap + i].weight * n;
      hn::StoreU(hn::LoadU(Tag<T>(), total) + sums[i], Tag<T>(), total);
    }
  }

  const Stencil& s_;
  StencilPlanes planes_;
  int64_t band_rows_;
  Tensor room_;
  T* bordered_;
  T* band_;
  T* filters_;  // and then the bias
};

/// Applies the filters or, with none, correlates with `other`, which is then the upstream gradient and not the bias.
void run_stencil(const Stencil& stencil, const StencilPlanes& planes, const void* filters, const void* other,
                 void* out) {
  with_float(planes.dtype, [&]<class T>() {
    constexpr int64_t n = lanes<T>;
    const int64_t cost = n * (stencil.source_size() + stencil.result_size() * (1 + stencil.filter_size / 8));
    parallel_for((planes.count + n - 1) / n, cost, [&](int64_t begin, int64_t end) {
      [[maybe_unused]] const WithoutSubnormals mode;
      const Interleaved<T> group(stencil, planes);
      for (int64_t first = begin * n; first < end * n; first += n) {
        if (filters) {
          group.apply(first, static_cast<const T*>(filters), static_cast<const T*>(other), static_cast<T*>(out));
        } else {
          group.correlate(first, static_cast<const T*>(other), static_cast<T*>(out));
        }
      }
    });
  });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(run_stencil);

void apply_stencil(const Stencil& stencil, const StencilPlanes& planes, const void* filters, const void* bias,
                   void* results) {
  REEL_DISPATCH(run_stencil)(stencil, planes, filters, bias, results);
}

void correlate_stencil(const Stencil& stencil, const StencilPlanes& planes, const void* upstream, void* filters) {
  REEL_DISPATCH(run_stencil)(stencil, planes, nullptr, upstream, filters);
}

}  // namespace reel::kernels
#endif
