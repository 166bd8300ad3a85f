#include <reel/core/cpu/loops.h>
#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/core/internal/row_gradient.h>

#include <algorithm>

namespace reel::detail {

void add_rows(const Rows& rows, const Tensor& table) {
  const Tensor values = kernels::dense(rows.values);
  const int64_t width = Around(table.shape(), 0).inner;
  kernels::with_float(table.dtype(), [&]<class T>() {
    T* sums = kernels::writable<T>(table);
    const T* row = values.data<T>();
    for (int64_t id : rows.ids.to_vector<int64_t>()) {
      std::transform(row, row + width, sums + id * width, sums + id * width, std::plus());
      row += width;
    }
  });
}

RowGradient::RowGradient(const Shape& shape, std::span<const Rows> parts) : shape_(shape) {
  // Sorting the pairs (id, position among all the parts) gives each position its place among the distinct ids.
  std::vector<std::pair<int64_t, int64_t>> uses;
  for (const Rows& part : parts) {
    for (int64_t id : part.ids.to_vector<int64_t>()) uses.emplace_back(id, std::ssize(uses));
  }
  std::sort(uses.begin(), uses.end());
  std::vector<int64_t> ids;
  std::vector<int64_t> places(uses.size());
  for (const auto& [id, position] : uses) {
    if (ids.empty() || ids.back() != id) ids.push_back(id);
    places[position] = std::ssize(ids) - 1;
  }

  rows_ = {tensor(ids), zeros(resized(shape, 0, std::ssize(ids)), parts[0].values.type())};
  auto first = places.begin();
  for (const Rows& part : parts) {
    const auto last = first + part.ids.numel();
    add_rows({tensor(std::vector(first, last)), part.values}, rows_.values);
    first = last;
  }
}

const Tensor& RowGradient::whole() {
  std::call_once(making_, [&] {
    whole_ = zeros(shape_, rows_.values.type());
    add_rows(rows_, whole_);
    is_whole_ = true;
  });
  return whole_;
}

}  // namespace reel::detail
