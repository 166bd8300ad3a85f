#include <reel/core/cpu/basic.h>
#include <reel/core/cpu/loops.h>
#include <reel/core/creation.h>
#include <reel/core/internal/hash.h>
#include <reel/core/internal/view.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace reel::kernels {
namespace {

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<To, int64_t> && std::is_floating_point_v<From>) {
    // The cast is undefined out of range. The lowest value is what x86, and so PyTorch, gives there.
    if (!(value >= -0x1p63 && value < 0x1p63)) return std::numeric_limits<int64_t>::lowest();
  }
  return static_cast<To>(value);
}

/// The absolute value of an IEEE 16-bit float, which has 5 bits of exponent and 10 of fraction.
float magnitude_of_half(uint16_t bits) {
  constexpr uint32_t least_normal = 0x400;
  constexpr uint32_t infinite = 0x7C00;
  const uint32_t unsigned_bits = bits & 0x7FFFU;
  // An exponent moves from a bias of 15 to one of 127, but for that of infinity and NaN, which stays all ones.
  const uint32_t exponent_gain = unsigned_bits < infinite ? 127 - 15 : 255 - 31;
  const auto normal = std::bit_cast<float>((unsigned_bits << 13) + (exponent_gain << 23));
  return unsigned_bits < least_normal ? static_cast<float>(unsigned_bits) * 0x1p-24F : normal;
}

}  // namespace

void fill(const Tensor& out, detail::Number value) {
  with_element(out.dtype(), [&]<class T>() {
    const T element = value.is_integer() ? convert<T>(value.integer()) : convert<T>(static_cast<double>(value));
    if (out.numel() == 1) {  // as for each number in an expression
      *writable<T>(out) = element;
      return;
    }
    for_each_tile(out, {}, 1, [&](const Patches& tile) {
      copy_patch(Patch::of(&element, 0, 0), tile.operands[0], tile.rows, tile.columns, sizeof(T));
    });
  });
}

void fill_range(const Tensor& out, int64_t start, int64_t step) {
  auto* y = writable<int64_t>(out);
  for (int64_t i = 0, size = out.numel(); i < size; ++i) {
    y[i] = static_cast<int64_t>(start + static_cast<uint64_t>(i) * step);
  }
}

void copy(const Tensor& x, const Tensor& out) {
  if (x.dtype() == out.dtype()) {
    return for_each_tile(out, {x}, 1, [size = element_size(x.dtype())](const Patches& tile) {
      copy_patch(tile.operands[1], tile.operands[0], tile.rows, tile.columns, size);
    });
  }
  with_element(x.dtype(), [&]<class From>() {
    with_element(out.dtype(), [&]<class To>() {
      if constexpr (!std::is_same_v<From, To>) {
        for_each_run(out, {x}, 1, [](const Run& run) {
          const auto* from = run.in<Plain<From>>(0);
          std::transform(from, from + run.size, run.out<To>(), [](auto value) { return convert<To>(value); });
        });
      }
    });
  });
}

void concatenate(TensorList parts, int64_t dim, const Tensor& out) {
  if (out.numel() == 0) return;
  const auto [rows, joined_size, inner] = Around(out.shape(), dim);
  bool are_contiguous = true;
  for (size_t i = 0; i < parts.size(); ++i) are_contiguous &= parts[i].is_contiguous();
  if (!are_contiguous) {
    for (int64_t i = 0, at = 0; i < static_cast<int64_t>(parts.size()); ++i) {
      copy(parts[i], view::sliced(out, dim, at, parts[i].shape()[dim]));
      at += parts[i].shape()[dim];
    }
    return;
  }

  // `out` is written in order, a tile at a time: a few whole rows, or a stretch of one.
  const int64_t size = element_size(out.dtype());
  const int64_t width = joined_size * inner;
  const int64_t tile_width = std::min(width, Patches::max_bytes / size);
  const int64_t tile_height = std::min(rows, Patches::max_bytes / size / tile_width);
  const int64_t across = (width + tile_width - 1) / tile_width;
  const int64_t down = (rows + tile_height - 1) / tile_height;
  std::byte* to = detail::Access::mutable_bytes(out);
  parallel_for(down * across, tile_height * tile_width, [&, rows = rows, inner = inner](int64_t begin, int64_t end) {
    size_t part = 0;
    int64_t part_start = 0;
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t top = tile / across * tile_height;
      const int64_t left = tile % across * tile_width;
      if (left == 0) {
        part = 0;
        part_start = 0;
      }
      for (int64_t at = left, right = std::min(left + tile_width, width); at < right;) {
        const int64_t part_width = parts[part].shape()[dim] * inner;
        const int64_t columns = std::min(right, part_start + part_width) - at;
        if (columns <= 0) {
          part_start += part_width;
          ++part;
          continue;
        }
        const std::byte* from = detail::Access::bytes(parts[part]) + (top * part_width + at - part_start) * size;
        copy_patch(Patch::of(from, part_width, 1), Patch::of(to + (top * width + at) * size, width, 1),
                   std::min(tile_height, rows - top), columns, size);
        at += columns;
      }
    }
  });
}

void convert_all(const float* from, int64_t count, double* to) { std::copy_n(from, count, to); }

void convert_all(const double* from, int64_t count, float* to) {
  std::transform(from, from + count, to, convert<float, double>);
}

uint64_t fingerprint(const Tensor& x) {
  const Tensor values = dense(x);
  std::string_view bytes(reinterpret_cast<const char*>(detail::Access::bytes(values)),
                         x.numel() * element_size(x.dtype()));
  std::array<uint64_t, 8> lanes{};  // independent, so that their multiplications overlap
  for (; bytes.size() >= sizeof lanes; bytes.remove_prefix(sizeof lanes)) {
    for (size_t i = 0; i < lanes.size(); ++i) lanes[i] = hash_words(lanes[i], {bytes.data() + 8 * i, 8});
  }
  uint64_t hash = hash_bytes(0, bytes);
  for (uint64_t lane : lanes) hash = hash_word(hash, lane);
  for (int64_t size : x.shape()) hash = hash_word(hash, size);
  return hash;
}

Tensor clone(const Tensor& x, DType dtype) {
  Tensor y = empty(x.shape(), {dtype, x.device()});
  copy(x, y);
  return y;
}

Worst worst_element(const Tensor& x) {
  const Tensor values = dense(x);
  Worst worst = Worst::finite;
  with_float(x.dtype(), [&]<class T>() {
    const T* begin = values.data<T>();
    const T* end = begin + values.numel();
    if (std::any_of(begin, end, [](T v) { return std::isinf(v); })) worst = Worst::infinity;
    if (std::any_of(begin, end, [](T v) { return std::isnan(v); })) worst = Worst::nan;
  });
  return worst;
}

void widen_integers(const char* bytes, int64_t size, bool is_signed, const Tensor& out) {
  const int64_t sign_bit = is_signed ? int64_t{1} << (8 * size - 1) : 0;
  auto* y = writable<int64_t>(out);
  for (int64_t i = 0; i < out.numel(); ++i) {
    int64_t bits = 0;
    std::memcpy(&bits, bytes + i * size, size);
    y[i] = (bits ^ sign_bit) - sign_bit;
  }
}

void keep_upper_halves(const Tensor& x) {
  std::byte* bytes = detail::Access::mutable_bytes(x);
  for (int64_t i = 0, count = x.numel(); i < count; ++i) std::memcpy(bytes + 2 * i, bytes + 4 * i + 2, 2);
}

void widen_halves(const char* bytes, bool is_bf16, const Tensor& out) {
  parallel_for(out.numel(), 4, [=, y = writable<float>(out)](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      uint16_t bits = 0;
      std::memcpy(&bits, bytes + 2 * i, 2);
      const auto as_bf16 = std::bit_cast<float>(uint32_t{bits} << 16);
      y[i] = is_bf16 ? as_bf16 : std::copysign(magnitude_of_half(bits), as_bf16);
    }
  });
}

}  // namespace reel::kernels
