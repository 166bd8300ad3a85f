// Vectors for kernels. A kernel's source includes itself once for each instruction set, and this header with it.
#if defined(REEL_CORE_CPU_SIMD_H) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_CORE_CPU_SIMD_H
#undef REEL_CORE_CPU_SIMD_H
#else
#define REEL_CORE_CPU_SIMD_H
#endif

#include <hwy/highway.h>
#include <reel/core/cpu/dispatch.h>
#include <reel/core/cpu/loops.h>

#include <algorithm>
#include <array>
#include <limits>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;

template <class T>
using Vec = hn::Vec<Tag<T>>;

template <class T>
inline constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(Tag<T>()));

template <class T>
inline constexpr T infinity = std::numeric_limits<T>::infinity();

template <class T>
HWY_INLINE Vec<T> splat(double value) {
  return hn::Set(Tag<T>(), static_cast<T>(value));
}

template <class T>
HWY_INLINE T sum_of_lanes(Vec<T> v) {
  return hn::GetLane(hn::SumOfLanes(Tag<T>(), v));
}

// Whether a load or a store of the first `count` lanes, fewer than all, leaves the memory past them alone.
#if HWY_TARGET == HWY_AVX2
inline constexpr bool can_mask = true;

/// Highway does not use AVX2's masked load.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_first(D tag, const T* from, int64_t count) {
  const hn::RebindToSigned<D> integers;
  const auto mask = hn::VecFromMask(integers, hn::FirstN(integers, count)).raw;
  if constexpr (sizeof mask == 16) {
    return hn::BitCast(tag, hn::Vec128<float>{_mm_maskload_ps(reinterpret_cast<const float*>(from), mask)});
  } else {
    return hn::BitCast(tag, hn::Vec256<float>{_mm256_maskload_ps(reinterpret_cast<const float*>(from), mask)});
  }
}

/// By halves, since AMD's masked store takes some twenty cycles.
template <class D, class T>
HWY_INLINE void store_first(hn::Vec<D> v, D, T* to, int64_t count) {
  constexpr auto half_count = static_cast<int64_t>(hn::MaxLanes(D()) / 2);
  if constexpr (half_count > 0) {
    const hn::Half<D> half;
    auto rest = hn::LowerHalf(half, v);
    if (count & half_count) {
      hn::StoreU(rest, half, to);
      rest = UpperHalf(half, v);
      to += half_count;
    }
    store_first(rest, half, to, count);
  }
}
#else
inline constexpr bool can_mask = !HWY_MEM_OPS_MIGHT_FAULT;

template <class D, class T>
HWY_INLINE hn::Vec<D> load_first(D tag, const T* from, int64_t count) {
  return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
}

template <class D, class T>
HWY_INLINE void store_first(hn::Vec<D> v, D tag, T* to, int64_t count) {
  hn::BlendedStore(v, hn::FirstN(tag, count), tag, to);
}
#endif

/// The elements [at, at + count) of a row: a whole vector, or the row's tail. A tail is masked or passes through a
/// buffer, so it gets the same arithmetic as the rest and nothing outside the row is touched. A Block<double> also
/// reads and writes floats.
template <class T>
struct Block {
  int64_t at;
  int64_t count;

  /// Lanes past the end of the row hold `padding`.
  template <class Stored>
  HWY_INLINE Vec<T> load(const Stored* row, double padding = 0) const {
    const hn::Rebind<Stored, Tag<T>> tag;
    if (HWY_LIKELY(count >= lanes<T>)) return widened(hn::LoadU(tag, row + at));
    if constexpr (can_mask) {
      const Vec<T> v = widened(load_first(tag, row + at, count));
      return hn::IfThenElse(hn::FirstN(Tag<T>(), count), v, splat<T>(padding));
    } else {
      return gather(row + at, 1, count, padding);
    }
  }

  HWY_INLINE Vec<T> load(Strided<const T> row) const {
    if (HWY_LIKELY(row.stride == 1)) return load(row.data);
    if constexpr (can_mask && lanes<T> != 1) {
      if (row.stride == 2) return ConcatEven(Tag<T>(), half_span(1).load(&row[at]), half_span(0).load(&row[at]));
    }
    return gather(&row[at], row.stride, count, 0);
  }

  template <class Stored>
  HWY_INLINE void store(Stored* row, Vec<T> v) const {
    const hn::Rebind<Stored, Tag<T>> tag;
    if constexpr (saturates && !std::is_same_v<Stored, T>) return scatter(row + at, 1, count, v);
    if (HWY_LIKELY(count >= lanes<T>)) return hn::StoreU(narrowed<Stored>(v), tag, row + at);
    if constexpr (can_mask) {
      store_first(narrowed<Stored>(v), tag, row + at, count);
    } else {
      scatter(row + at, 1, count, v);
    }
  }

  /// row += v
  HWY_INLINE void add_to(Strided<T> row, Vec<T> v) const {
    if (HWY_LIKELY(row.stride == 1)) return store(row.data, load(row.data) + v);
    if constexpr (can_mask && lanes<T> != 1) {
      if (row.stride == 2) {
        const hn::RebindToSigned<Tag<T>> indices;
        for (int64_t half = 0; half < 2; ++half) {
          const auto sources = hn::ShiftRight<1>(hn::Iota(indices, half * lanes<T>));
          const Vec<T> doubled = hn::TableLookupLanes(v, hn::IndicesFromVec(Tag<T>(), sources));
          const Block span = half_span(half);
          span.store(&row[at], span.load(&row[at]) + hn::OddEven(splat<T>(0), doubled));
        }
        return;
      }
    }
    scatter(&row[at], row.stride, count, gather(&row[at], row.stride, count, 0) + v);
  }

 private:
  /// Without vector instructions, Highway narrows a large double to the greatest float, and not to infinity.
  static constexpr bool saturates = HWY_TARGET == HWY_EMU128 || HWY_TARGET == HWY_SCALAR;

  /// With a stride of 2, the elements span two vectors.
  HWY_INLINE Block half_span(int64_t half) const {
    const int64_t left = 2 * count - 1 - half * lanes<T>;
    return {half * lanes<T>, left < 0 ? 0 : left};
  }

  template <class V>
  static HWY_INLINE Vec<T> widened(V v) {
    if constexpr (std::is_same_v<hn::TFromV<V>, T>) {
      return v;
    } else {
      return hn::PromoteTo(Tag<T>(), v);
    }
  }

  template <class Stored>
  static HWY_INLINE auto narrowed(Vec<T> v) {
    if constexpr (std::is_same_v<Stored, T>) {
      return v;
    } else {
      return hn::DemoteTo(hn::Rebind<Stored, Tag<T>>(), v);
    }
  }

  template <class Stored>
  static HWY_INLINE Vec<T> gather(const Stored* first, int64_t stride, int64_t count, double padding) {
    std::array<T, lanes<T>> buffer;
    hn::StoreU(splat<T>(padding), Tag<T>(), buffer.data());
    copy_lanes(first, stride, buffer.data(), 1, count);
    return hn::LoadU(Tag<T>(), buffer.data());
  }

  template <class Stored>
  static HWY_INLINE void scatter(Stored* first, int64_t stride, int64_t count, Vec<T> v) {
    std::array<T, lanes<T>> buffer;
    hn::StoreU(v, Tag<T>(), buffer.data());
    copy_lanes(buffer.data(), 1, first, stride, count);
  }

  template <class From, class To>
  static HWY_NOINLINE void copy_lanes(const From* from, int64_t from_stride, To* to, int64_t to_stride, int64_t count) {
    for (int64_t i = 0; i < count; ++i) to[i * to_stride] = static_cast<To>(from[i * from_stride]);
  }
};

/// `for (auto block : Blocks<T>(n)) block.store(y, f(block.load(x)));` maps a row of n elements.
template <class T>
class Blocks {
 public:
  HWY_INLINE explicit Blocks(int64_t size) : size_(size) {}

  HWY_INLINE Blocks begin() const { return *this; }
  HWY_INLINE int64_t end() const { return size_; }
  HWY_INLINE bool operator!=(int64_t end) const { return at_ < end; }
  HWY_INLINE void operator++() { at_ += lanes<T>; }
  HWY_INLINE Block<T> operator*() const { return {at_, size_ - at_ < lanes<T> ? size_ - at_ : lanes<T>}; }

 private:
  int64_t at_ = 0;
  int64_t size_;
};

/// `body(block)` for each of the Blocks. The whole vectors get a loop of their own, with no test for the tail. That is
/// twice the code, and so is kept for f32 in wide vectors, whose cheapest bodies it makes up to twice as fast.
template <class T, class Body>
HWY_INLINE void each_block(int64_t size, const Body& body) {
  if constexpr (can_mask && std::is_same_v<T, float>) {
    int64_t at = 0;
    for (; at + lanes<T> <= size; at += lanes<T>) body(Block<T>{at, lanes<T>});
    if (at < size) body(Block<T>{at, (size - at) % lanes<T>});
  } else {
    for (auto block : Blocks<T>(size)) body(block);
  }
}

/// The same for a `body` that may run twice on an element, as a copy may. The last vector overlaps the one before.
template <class T, class Body>
HWY_INLINE void each_overlapping_block(int64_t size, const Body& body) {
  if (size < lanes<T>) return body(Block<T>{0, size});
  const int64_t last = size - lanes<T>;
  for (int64_t at = 0; at < last; at += lanes<T>) body(Block<T>{at, lanes<T>});
  body(Block<T>{last, lanes<T>});
}

/// `f` of one block of a run's inputs, of which it takes as many as it has arguments. They are stored as `Stored`.
template <class T, class Stored, class F>
HWY_INLINE Vec<T> apply(const F& f, const Run& run, Block<T> block) {
  const Block<T> here{0, block.count};
  const Vec<T> first = here.load(run.in<Stored>(0, block.at));
  if constexpr (requires { f(first); }) {
    return f(first);
  } else if constexpr (requires { f(first, first); }) {
    return f(first, here.load(run.in<Stored>(1, block.at)));
  } else {
    return f(first, here.load(run.in<Stored>(1, block.at)), here.load(run.in<Stored>(2, block.at)));
  }
}

/// output = f(inputs...), a vector at a time. The output may be one of the inputs.
template <class T, class F>
HWY_INLINE void map(const Run run, const F f) {
  each_block<T>(run.size, [&](Block<T> block) REEL_INLINE { block.store(run.out<T>(), apply<T, T>(f, run, block)); });
}

template <class T>
using Square = std::array<Vec<T>, lanes<T>>;

/// Each round deals the even elements of all the vectors to the first half of them, and the odd to the second.
template <class T, int64_t Left = lanes<T>>
HWY_INLINE Square<T> dealt_in_rounds(const Square<T>& square) {
  if constexpr (Left == 1) {
    return square;
  } else {
    Square<T> dealt{};
#pragma GCC unroll 8
    for (int64_t i = 0; i < lanes<T> / 2; ++i) {
      dealt[i] = ConcatEven(Tag<T>(), square[2 * i + 1], square[2 * i]);
      dealt[i + lanes<T> / 2] = ConcatOdd(Tag<T>(), square[2 * i + 1], square[2 * i]);
    }
    return dealt_in_rounds<T, Left / 2>(dealt);
  }
}

/// Transposes each quarter of a square of 32-byte vectors where it lies.
template <class T, int64_t Left = lanes<T> / 2>
HWY_INLINE Square<T> quarters_transposed(const Square<T>& square) {
  if constexpr (Left == 1) {
    return square;
  } else {
    constexpr int64_t half = lanes<T> / 2;
    Square<T> mixed{};
#pragma GCC unroll 4
    for (int64_t i = 0; i < lanes<T>; i += 2) {
      const int64_t first = i / half * half + i % half / 2;
      mixed[i] = InterleaveLower(Tag<T>(), square[first], square[first + half / 2]);
      mixed[i + 1] = InterleaveUpper(Tag<T>(), square[first], square[first + half / 2]);
    }
    return quarters_transposed<T, Left / 2>(mixed);
  }
}

template <class T>
HWY_INLINE Square<T> transposed(const Square<T>& square) {
  if constexpr (sizeof(T) * lanes<T> != 32) {
    return dealt_in_rounds<T>(square);
  } else {
    // AVX2 is slow to move elements from one half of a vector to the other, so that is done once.
    constexpr int64_t half = lanes<T> / 2;
    const Square<T> quarters = quarters_transposed<T>(square);
    Square<T> whole{};
#pragma GCC unroll 4
    for (int64_t i = 0; i < half; ++i) {
      whole[i] = ConcatLowerLower(Tag<T>(), quarters[i + half], quarters[i]);
      whole[i + half] = ConcatUpperUpper(Tag<T>(), quarters[i + half], quarters[i]);
    }
    return whole;
  }
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
