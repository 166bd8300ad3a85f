#include <reel/core/error.h>
#include <reel/core/internal/geometry.h>
#include <reel/core/shape.h>

#include <algorithm>

namespace reel {
namespace {

void check_rank(int64_t rank) {
  if (rank > Shape::max_size) throw Error("a tensor has at most {} dimensions, not {}", Shape::max_size, rank);
}

}  // namespace

Shape::Shape(const int64_t* first, const int64_t* last) : size_(last - first) {
  check_rank(size_);
  std::copy(first, last, values_.begin());
}

int64_t Shape::position_from_end(int64_t i) const {
  if (i >= 0 || i < -size_) throw Error("shape {} has no dimension {}", *this, i);
  return i + size_;
}

void Shape::insert(int64_t position, int64_t value) {
  check_rank(size_ + 1);
  for (int64_t i = size_; i > position; --i) values_[i] = values_[i - 1];
  values_[position] = value;
  ++size_;
}

void Shape::erase(int64_t position) {
  for (int64_t i = position + 1; i < size_; ++i) values_[i - 1] = values_[i];
  --size_;
  values_[size_] = 0;
}

int64_t resolve_dim(const char* op, int64_t dim, const Shape& shape, int64_t added) {
  const int64_t rank = shape.size() + added;
  if (dim < -rank || dim >= rank) throw Error("{}: dimension {} is out of range for shape {}", op, dim, shape);
  return dim < 0 ? dim + rank : dim;
}

int64_t checked_numel(const Shape& shape) {
  constexpr int64_t most_elements = int64_t{1} << 56;
  int64_t product = 1;
  for (int64_t size : shape) {
    if (size < 0) throw Error("shape {} has a negative size", shape);
    const bool overflows = __builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product);
    if (overflows || product > most_elements) throw Error("shape {} has too many elements", shape);
  }
  return shape.numel();
}

Shape contiguous_strides(const Shape& shape) {
  Shape strides = shape;
  int64_t stride = 1;
  for (int64_t d = shape.size() - 1; d >= 0; --d) {
    strides[d] = stride;
    stride *= shape[d];
  }
  return strides;
}

Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b) {
  if (a == b) return a;
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  for (int64_t d = 0; d < shorter.size(); ++d) {
    int64_t& size = result[result.size() - shorter.size() + d];
    if (size == 1) size = shorter[d];
    if (shorter[d] != 1 && shorter[d] != size) throw Error("{}: shapes {} and {} do not broadcast", op, a, b);
  }
  return result;
}

void check_broadcasts_to(const char* op, const Shape& from, const Shape& to) {
  const auto fits = [](int64_t size, int64_t target) { return size == 1 || size == target; };
  if (from.size() > to.size() || !std::equal(from.begin(), from.end(), to.end() - from.size(), fits)) {
    throw Error("{}: shape {} does not broadcast to {}", op, from, to);
  }
}

}  // namespace reel
