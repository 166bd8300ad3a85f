#include <reel/core/cpu/basic.h>
#include <reel/core/creation.h>
#include <reel/ops/cpu/pooling.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/pooling.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// [taps, outputs]: the position under each tap of each window. A tap on the padding repeats the window's first real
/// one, which changes no maximum.
template <class Index>
std::vector<Index> tap_positions(const Window& window) {
  const auto on_input = [](const Axis& axis, int64_t o, int64_t k) {
    if (axis.holds(axis.at(o, k))) return axis.at(o, k);
    for (k = 0; k < axis.kernel; ++k) {
      if (axis.holds(axis.at(o, k))) return axis.at(o, k);
    }
    throw Error("max_pool: with a dilation of {}, a window misses all {} positions", axis.dilation, axis.input);
  };
  const Axis& down = window.height;
  const Axis& across = window.width;
  constexpr int64_t most_lanes = 16;
  std::vector<Index> positions;
  positions.reserve(window.taps() * window.outputs() + most_lanes);
  for (int64_t tap = 0; tap < window.taps(); ++tap) {
    for (int64_t row = 0; row < down.output; ++row) {
      const int64_t start = on_input(down, row, tap / across.kernel) * across.input;
      for (int64_t o = 0; o < across.output; ++o) positions.push_back(start + on_input(across, o, tap % across.kernel));
    }
  }
  positions.resize(positions.size() + most_lanes);  // for the lanes past the end
  return positions;
}

/// The greatest so far of a vector of windows, and where they are.
template <class T, class Index = hwy::MakeSigned<T>>
struct Greatest {
  Vec<T> value;
  Vec<Index> place;

  HWY_INLINE explicit Greatest(const Index* first)
      : value(splat<T>(-infinity<T>)), place(hn::LoadU(Tag<Index>(), first)) {}

  HWY_INLINE void offer(Vec<T> v, const Index* at) {
    const auto wins = hn::Or(v > value, hn::IsNaN(v));
    value = hn::IfThenElse(wins, v, value);
    place = hn::IfThenElse(hn::RebindMask(Tag<Index>(), wins), hn::LoadU(Tag<Index>(), at), place);
  }

  /// Writes whole vectors.
  HWY_INLINE void store(T* values, Index* places) const {
    hn::StoreU(value, Tag<T>(), values);
    hn::StoreU(place, Tag<Index>(), places);
  }
};

/// AVX2's own gather is slower than its loads, one by one.
template <class T, class Index>
HWY_INLINE Vec<T> gathered(const T* x, const Index* at) {
#if HWY_TARGET == HWY_AVX2
  if constexpr (std::is_same_v<T, float>) {
    return {_mm256_setr_ps(x[at[0]], x[at[1]], x[at[2]], x[at[3]], x[at[4]], x[at[5]], x[at[6]], x[at[7]])};
  }
#endif
  return hn::GatherIndex(Tag<T>(), x, hn::LoadU(Tag<Index>(), at));
}

template <class T, class Index>
void pool_plane(const Window& window, const Index* positions, const T* x, T* values, Index* places) {
  const int64_t outputs = window.outputs();
  const int64_t end = window.taps() * outputs;
  for (int64_t o = 0; o < outputs; o += lanes<T>) {
    Greatest<T> greatest(positions + o);
    for (int64_t at = o; at < end; at += outputs) {
      greatest.offer(gathered(x, positions + at), positions + at);
    }
    greatest.store(values + o, places + o);
  }
}

/// Where the windows take a row in pairs, its even and its odd elements are their two taps, and nothing is gathered.
template <class T, class Index>
void pool_pairs(const Window& window, const Index* positions, const T* x, T* values, Index* places) {
  constexpr int64_t n = lanes<T>;
  const int64_t outputs = window.outputs();
  const int64_t width = window.width.output;
  const int64_t end = window.taps() * outputs;
  for (int64_t row = 0; row < outputs; row += width) {
    for (auto block : Blocks<T>(width)) {
      const int64_t o = row + block.at;
      const int64_t count = 2 * block.count;
      Greatest<T> greatest(positions + o);
      for (int64_t at = o; at < end; at += 2 * outputs) {
        const Vec<T> low = Block<T>{0, std::min(count, n)}.load(x + positions[at]);
        const Vec<T> high = count > n ? Block<T>{n, count - n}.load(x + positions[at]) : low;
        if constexpr (n > 1) {
          greatest.offer(ConcatEven(Tag<T>(), high, low), positions + at);
          greatest.offer(ConcatOdd(Tag<T>(), high, low), positions + at + outputs);
        }
      }
      greatest.store(values + o, places + o);
    }
  }
}

void pool_maxima(const Window& window, const Tensor& x, const Tensor& y, const Tensor& chosen) {
  with_float(x.dtype(), [&]<class T>() {
    using Index = hwy::MakeSigned<T>;
    if (window.inputs() > std::numeric_limits<Index>::max()) throw Error("max_pool: shape {} is too large", x.shape());
    const std::vector<Index> positions = tap_positions<Index>(window);
    const Axis& across = window.width;
    const bool in_pairs = lanes<T> > 1 && across.span() == 2 && across.stride == 2 && across.padding == 0 &&
                          2 * across.output <= across.input;
    const auto pool = in_pairs ? pool_pairs<T, Index> : pool_plane<T, Index>;
    const int64_t outputs = window.outputs();
    const T* planes = x.data<T>();
    T* all_values = writable<T>(y);
    auto* all_places = chosen.defined() ? writable<int64_t>(chosen) : nullptr;
    parallel_for(x.size(0) * x.size(1), 2 * outputs * window.taps(), [&](int64_t begin, int64_t end) {
      std::vector<T> values(outputs + lanes<T>);
      std::vector<Index> places(outputs + lanes<T>);
      for (int64_t plane = begin; plane < end; ++plane) {
        const T* in = planes + plane * window.inputs();
        // What a plane's last vector writes past its end, this thread's next planes write over.
        const bool has_room = (end - plane - 1) * outputs >= lanes<T>;
        T* out = all_values + plane * outputs;
        pool(window, positions.data(), in, has_room ? out : values.data(), places.data());
        if (!has_room) std::copy_n(values.data(), outputs, out);
        if (all_places) std::copy_n(places.data(), outputs, all_places + plane * outputs);
      }
    });
  });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(pool_maxima);
std::pair<Tensor, Tensor> max_pool(const Window& window, const Tensor& x, bool with_positions) {
  const Shape shape{x.size(0), x.size(1), window.height.output, window.width.output};
  const Tensor y = empty(shape, x.type());
  const Tensor positions = with_positions ? empty(shape, {DType::i64, x.device()}) : Tensor();
  REEL_DISPATCH(pool_maxima)(window, dense(x), y, positions);
  return {y, positions};
}

Tensor max_pool_gradient(const Tensor& g, const Tensor& positions, const Shape& shape) {
  const Tensor upstream = dense(g);
  Tensor dx = empty(shape, g.type());
  const int64_t inputs = shape[2] * shape[3];
  const int64_t outputs = g.size(2) * g.size(3);
  with_float(g.dtype(), [&]<class T>() {
    const T* from = upstream.data<T>();
    const auto* at = positions.data<int64_t>();
    parallel_for(shape[0] * shape[1], inputs + 4 * outputs, [=, to = writable<T>(dx)](int64_t begin, int64_t end) {
      for (int64_t plane = begin; plane < end; ++plane) {
        std::fill_n(to + plane * inputs, inputs, 0);
        for (int64_t i = plane * outputs; i < (plane + 1) * outputs; ++i) to[plane * inputs + at[i]] += from[i];
      }
    });
  });
  return dx;
}

}  // namespace reel::kernels
#endif
