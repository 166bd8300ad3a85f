#pragma once

#include <reel/core/format.h>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

namespace reel {

/// A short list of integers, held inline: a tensor's sizes, its strides, or a choice of its dimensions.
class Shape {
 public:
  static constexpr int64_t max_size = 8;

  Shape() = default;
  Shape(std::initializer_list<int64_t> values) : Shape(values.begin(), values.end()) {}
  Shape(const std::vector<int64_t>& values) : Shape(values.data(), values.data() + values.size()) {}
  explicit Shape(const int64_t* first, const int64_t* last);

  int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  /// A negative `i` counts from the end. One that is out of range is an error.
  int64_t& operator[](int64_t i) { return values_[position(i)]; }
  int64_t operator[](int64_t i) const { return values_[position(i)]; }

  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return values_.data() + size_; }

  void insert(int64_t position, int64_t value);
  void erase(int64_t position);
  void push_back(int64_t value) { insert(size_, value); }

  /// The product of the sizes.
  int64_t numel() const {
    int64_t product = 1;
    for (int64_t size : *this) product *= size;
    return product;
  }

  bool operator==(const Shape& other) const {
    bool is_equal = size_ == other.size_;
    for (int64_t i = 0; is_equal && i < size_; ++i) is_equal = values_[i] == other.values_[i];
    return is_equal;
  }

 private:
  int64_t position(int64_t i) const {
    if (static_cast<uint64_t>(i) < static_cast<uint64_t>(size_)) [[likely]] {
      return i;
    }
    return position_from_end(i);
  }
  [[gnu::cold]] int64_t position_from_end(int64_t i) const;

  std::array<int64_t, max_size> values_{};  // zero past size_
  int64_t size_ = 0;
};

namespace detail {
/// Types that convert to a size or a dimension but would be a mistake there, as in `sum(x, true)`.
template <class T>
concept NotAnInteger = std::is_same_v<T, bool> || std::is_floating_point_v<T>;
}  // namespace detail

std::string to_string(const Shape& shape);

}  // namespace reel

template <>
struct fmt::formatter<reel::Shape> : reel::detail::Formatter {};
