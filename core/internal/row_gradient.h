#pragma once

#include <reel/core/tensor.h>

#include <atomic>
#include <mutex>
#include <span>

namespace reel::detail {

/// Some rows of a table, along its first dimension.
struct Rows {
  Tensor ids;     ///< [count] of i64
  Tensor values;  ///< [count, ...]
};

/// Whether so few rows of a table are worth keeping by themselves.
constexpr bool are_few_rows(int64_t count, int64_t table_rows) { return 16 * count <= table_rows; }

/// Adds them to a contiguous table, in order.
void add_rows(const Rows& rows, const Tensor& table);

/// The gradient of a table, such as an embedding's, that is zero in all but a few rows. An optimizer can then step
/// those alone. The whole is made only if someone asks for it, and from then on it is the gradient, since they may
/// change it.
class RowGradient {
 public:
  /// The sum of some parts.
  RowGradient(const Shape& shape, std::span<const Rows> parts);

  const Shape& shape() const { return shape_; }

  /// With each id once, in rising order. Null once the whole has been made.
  const Rows* rows() const { return is_whole_ ? nullptr : &rows_; }

  const Tensor& whole();

 private:
  Shape shape_;
  Rows rows_;
  Tensor whole_;
  std::once_flag making_;
  std::atomic<bool> is_whole_ = false;
};

}  // namespace reel::detail
