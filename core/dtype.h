#pragma once

#include <reel/core/format.h>

#include <cstdint>
#include <string>
#include <type_traits>

namespace reel {

enum class DType : uint8_t { f32, f64, i64, boolean };

enum class Device : uint8_t { cpu };

/// A dtype and a device. Pass a plain DType, or `x.type()` to match `x`, as in `zeros({2, 3}, x.type())`.
struct TensorType {
  DType dtype;
  Device device;

  constexpr TensorType(DType dtype = DType::f32, Device device = Device::cpu) : dtype(dtype), device(device) {}
  bool operator==(const TensorType&) const = default;
};

/// The C++ types of the four dtypes.
template <class T>
concept Element =
    std::is_same_v<T, float> || std::is_same_v<T, double> || std::is_same_v<T, int64_t> || std::is_same_v<T, bool>;

template <Element T>
inline constexpr DType dtype_of = std::is_same_v<T, float>     ? DType::f32
                                  : std::is_same_v<T, double>  ? DType::f64
                                  : std::is_same_v<T, int64_t> ? DType::i64
                                                               : DType::boolean;

constexpr bool is_floating(DType dtype) { return dtype == DType::f32 || dtype == DType::f64; }

/// In bytes.
constexpr int64_t element_size(DType dtype) {
  if (dtype == DType::boolean) return 1;
  return dtype == DType::f32 ? 4 : 8;
}

std::string to_string(DType dtype);

}  // namespace reel

template <>
struct fmt::formatter<reel::DType> : reel::detail::Formatter {};
