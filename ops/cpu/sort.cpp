#include <reel/core/cpu/loops.h>
#include <reel/core/creation.h>
#include <reel/ops/cpu/sort.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

namespace reel::kernels {
namespace {

template <class T>
using KeyOf = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

/// An unsigned number that sorts as the value does.
template <class T, class Key = KeyOf<T>>
Key key_of(T value) {
  constexpr Key sign = Key{1} << (8 * sizeof(Key) - 1);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<Key>(value) ^ sign;
  } else {
    const auto bits = std::bit_cast<Key>(value + 0);  // the sum turns -0 into 0
    const Key flips = (bits & sign) != 0 ? ~Key{0} : sign;
    return std::isnan(value) ? ~Key{0} : bits ^ flips;
  }
}

/// Sorts one row after another. The positions are as wide as the keys.
template <class Key>
class RowSorter {
 public:
  explicit RowSorter(int64_t size) : entries_(size), spare_(size) {}

  template <class T>
  void sort(const T* x, bool descending, int64_t* indices) {
    constexpr size_t longest_by_rank = 12 * sizeof(Key);
    const Key flips = descending ? ~Key{0} : 0;
    for (size_t i = 0; i < entries_.size(); ++i) entries_[i] = {key_of(x[i]) ^ flips, static_cast<Key>(i)};
    if (entries_.size() <= longest_by_rank) return place_by_rank(indices);
    sort_by_digits();
    for (size_t i = 0; i < entries_.size(); ++i) indices[i] = static_cast<int64_t>(entries_[i].position);
  }

 private:
  struct Entry {
    Key key, position;
  };

  /// Counts those that come before each. It is quadratic, but has no branch to mispredict.
  void place_by_rank(int64_t* indices) const {
    for (size_t i = 0; i < entries_.size(); ++i) {
      const Key key = entries_[i].key;
      Key rank = 0;
      for (size_t j = 0; j < i; ++j) rank += entries_[j].key <= key;
      for (size_t j = i + 1; j < entries_.size(); ++j) rank += entries_[j].key < key;
      indices[rank] = static_cast<int64_t>(i);
    }
  }

  /// A radix sort, from the lowest byte up. A byte in which no two keys differ is passed over.
  void sort_by_digits() {
    Key differing = 0;
    for (const Entry& entry : entries_) differing |= entry.key ^ entries_[0].key;
    for (size_t shift = 0; shift < 8 * sizeof(Key); shift += 8) {
      if ((differing >> shift & 0xFF) == 0) continue;
      std::array<size_t, 256> starts{};
      for (const Entry& entry : entries_) ++starts[entry.key >> shift & 0xFF];
      std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), size_t{0});
      for (const Entry& entry : entries_) spare_[starts[entry.key >> shift & 0xFF]++] = entry;
      entries_.swap(spare_);
    }
  }

  std::vector<Entry> entries_, spare_;
};

/// Calls `f.operator()<T>()` with the type of a dtype that is not boolean.
template <class F>
void with_number(DType dtype, const F& f) {
  if (is_floating(dtype)) return with_float(dtype, f);
  f.template operator()<int64_t>();
}

/// Several searches go in step, so that their loads overlap. They take no branch.
template <class T, class Precedes>
void search_row(const T* sorted, int64_t n, const T* values, int64_t count, int64_t* out, Precedes precedes) {
  constexpr int64_t together = 16;
  for (int64_t first = 0; first < count; first += together) {
    const int64_t last = std::min(first + together, count);
    std::fill(out + first, out + last, 0);
    for (int64_t left = n; left > 0; left /= 2) {
      for (int64_t i = first; i < last; ++i) {
        out[i] += (left - left / 2) * precedes(sorted[out[i] + (left - 1) / 2], values[i]);
      }
    }
  }
}

}  // namespace

Tensor sorted_indices(const Tensor& x, bool descending) {
  const int64_t n = x.size(-1);
  const DType floats = n > UINT32_MAX ? DType::f64 : x.dtype();  // a key of f32 has no room for such a position
  const Tensor values = dense(x, is_floating(x.dtype()) ? floats : DType::i64);
  Tensor y = empty(x.shape(), {DType::i64, x.device()});
  with_number(values.dtype(), [&]<class T>() {
    const T* in = values.data<T>();
    parallel_for(n == 0 ? 0 : x.numel() / n, 24 * n, [=, out = writable<int64_t>(y)](int64_t begin, int64_t end) {
      RowSorter<KeyOf<T>> sorter(n);
      for (int64_t row = begin; row < end; ++row) sorter.sort(in + row * n, descending, out + row * n);
    });
  });
  return y;
}

Tensor search_sorted(const Tensor& sorted, const Tensor& values, bool right) {
  const Tensor rows = dense(sorted);
  const Tensor sought = dense(values);
  const int64_t n = rows.size(1);
  const int64_t count = sought.size(1);
  Tensor y = empty(sought.shape(), {DType::i64, values.device()});
  with_number(rows.dtype(), [&]<class T>() {
    parallel_for(y.numel(), 32, [&, out = writable<int64_t>(y)](int64_t begin, int64_t end) {
      // A NaN is the greatest. The result takes no branch, which would be mispredicted.
      const auto is_below = [](T a, T b) { return static_cast<int>(!(a >= b)) & static_cast<int>(!std::isnan(a)); };
      for (int64_t at = begin; at < end;) {
        const int64_t size = std::min(count - at % count, end - at);
        const auto search = [&](auto precedes) {
          search_row(rows.data<T>() + at / count * n, n, sought.data<T>() + at, size, out + at, precedes);
        };
        if (right) {
          search([=](T element, T value) { return 1 - is_below(value, element); });
        } else {
          search(is_below);
        }
        at += size;
      }
    });
  });
  return y;
}

Tensor count_ids(const Tensor& ids, int64_t size) {
  const Tensor values = dense(ids);
  Tensor counts = zeros({size}, ids.type());
  auto* out = writable<int64_t>(counts);
  for (const int64_t id : std::span(values.data<int64_t>(), values.numel())) ++out[id];
  return counts;
}

}  // namespace reel::kernels
