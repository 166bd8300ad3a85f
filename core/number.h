#pragma once

#include <cstdint>
#include <type_traits>

namespace reel::detail {

/// An argument that accepts any number. An integer stays exact, even one that a double cannot hold.
class Number {
 public:
  template <class T, std::enable_if_t<std::is_convertible_v<T, double>, int> = 0>
  constexpr Number(T value) : real_(static_cast<double>(value)) {
    if constexpr (std::is_integral_v<T>) {
      integer_ = static_cast<int64_t>(value);
      is_integer_ = std::is_signed_v<T> || integer_ >= 0;
    }
  }

  constexpr operator double() const { return real_; }
  constexpr bool is_integer() const { return is_integer_; }
  constexpr int64_t integer() const { return integer_; }

 private:
  double real_;
  int64_t integer_ = 0;
  bool is_integer_ = false;
};

}  // namespace reel::detail
