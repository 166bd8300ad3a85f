#include <reel/core/cpu/loops.h>
#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/ops/cpu/scatter.h>

#include <algorithm>
#include <cmath>

namespace reel::kernels {
namespace {

/// The indexed dimension of `x`.
struct Indexed {
  const char* op;
  int64_t size, stride;

  Indexed(const char* op, const Tensor& x, int64_t dim) : op(op), size(x.shape()[dim]), stride(x.strides()[dim]) {}

  int64_t offset(int64_t index) const {
    if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(size)) [[unlikely]] {
      throw Error("{}: index {} is out of range for a size of {}", op, index, size);
    }
    return index * stride;
  }
};

/// For each element of `index`, the start of the line of `x` that it indexes.
Tensor line_starts(const Tensor& x, int64_t dim, const Tensor& index) {
  return view::strided(x, index.shape(), resized(x.strides(), dim, 0));
}

/// Calls `meet(element of x, value)` over a tile.
template <class T, class Meet>
void meet_in_tile(const Indexed along, const Patch starts, const Patch indices, const Patch values, int64_t rows,
                  int64_t columns, Meet meet) {
  const bool moves_whole_rows = indices.column_stride == 0 && starts.column_stride == 1 && values.column_stride == 1;
  for (int64_t row = 0; row < rows; ++row) {
    T* start = starts.row<T>(row);
    T* value = values.row<T>(row);
    const auto* index = indices.row<int64_t>(row);
    if (moves_whole_rows) {
      start += along.offset(*index);
      for (int64_t c = 0; c < columns; ++c) meet(start[c], value[c]);
      continue;
    }
    for (int64_t c = 0; c < columns; ++c) {
      meet(start[c * starts.column_stride + along.offset(index[c * indices.column_stride])],
           value[c * values.column_stride]);
    }
  }
}

/// For a `meet` that changes `x`. Threads share out another dimension than `dim`, so no two meet at one element.
template <class T, class Meet>
void meet_in_order(const char* op, const Tensor& x, int64_t dim, const Tensor& index, const Tensor& values, Meet meet) {
  const Indexed along(op, x, dim);
  const auto run = [&](const Tensor& starts, const Tensor& indices, const Tensor& some_values) {
    const Tiling tiling(starts, {indices, some_values});
    for (int64_t i = 0; i < tiling.count(); ++i) {
      const auto [rows, columns, patches] = tiling[i];
      meet_in_tile<T>(along, patches[0], patches[1], patches[2], rows, columns, meet);
    }
  };
  const Tensor starts = line_starts(x, dim, index);
  int64_t shared = 0;
  while (shared < index.dim() && (shared == dim || index.shape()[shared] == 1)) ++shared;
  if (shared == index.dim() || index.numel() == 0) return run(starts, index, values);

  constexpr int64_t least_columns = 64;  // so that threads seldom write to one cache line
  const int64_t size = index.shape()[shared];
  const int64_t unit = x.strides()[shared] == 1 ? least_columns : 1;
  parallel_for((size + unit - 1) / unit, 2 * unit * index.numel() / size, [&](int64_t begin, int64_t end) {
    const auto part = [&](const Tensor& whole) {
      return view::sliced(whole, shared, begin * unit, std::min(end * unit, size) - begin * unit);
    };
    run(part(starts), part(index), part(values));
  });
}

}  // namespace

Tensor gather(const char* op, const Tensor& x, int64_t dim, const Tensor& index) {
  const Indexed along(op, x, dim);
  Tensor y = empty(index.shape(), x.type());
  with_element(x.dtype(), [&]<class E>() {
    using T = Plain<E>;
    for_each_tile(y, {index, line_starts(x, dim, index)}, 2, [&](const Patches& tile) {
      const auto& [rows, columns, patches] = tile;
      meet_in_tile<T>(along, patches[2], patches[1], patches[0], rows, columns, [](T& from, T& to) { to = from; });
    });
  });
  return y;
}

void scatter(const char* op, Joining joining, const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  const Tensor values = view::expanded(source, index.shape());
  if (joining == Joining::assign) {
    return with_element(x.dtype(), [&]<class E>() {
      using T = Plain<E>;
      meet_in_order<T>(op, x, dim, index, values, [](T& to, T value) { to = value; });
    });
  }
  with_float(x.dtype(), [&]<class T>() {
    const auto join = [&](auto meet) { meet_in_order<T>(op, x, dim, index, values, meet); };
    if (joining == Joining::add) return join([](T& to, T value) { to += value; });
    if (joining == Joining::multiply) return join([](T& to, T value) { to *= value; });
    if (joining == Joining::max) {
      return join([](T& to, T value) { to = std::isnan(value) ? value : std::max(to, value); });
    }
    join([](T& to, T value) { to = std::isnan(value) ? value : std::min(to, value); });
  });
}

Tensor withdraw(const char* op, const Tensor& x, int64_t dim, const Tensor& index) {
  Tensor y = empty(index.shape(), x.type());
  with_float(x.dtype(), [&]<class T>() {
    const auto take = [](T& from, T& to) { to = std::exchange(from, 0); };
    meet_in_order<T>(op, x, dim, view::flipped(index, dim), view::flipped(y, dim), take);
  });
  return y;
}

}  // namespace reel::kernels
