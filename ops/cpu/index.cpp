#include <reel/core/cpu/basic.h>
#include <reel/core/cpu/encoded.h>
#include <reel/core/cpu/loops.h>
#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/ops/cpu/index.h>
#include <reel/ops/cpu/reduce.h>
#include <reel/ops/cpu/scatter.h>

#include <algorithm>
#include <cmath>

namespace reel::kernels {
namespace {

/// Of the element at a row-major position.
int64_t offset_of(int64_t position, const Shape& shape, const Shape& strides) {
  int64_t offset = 0;
  for (int64_t d = shape.size() - 1; d >= 0; --d) {
    offset += position % shape[d] * strides[d];
    position /= shape[d];
  }
  return offset;
}

/// Shorter slices are moved an element at a time.
constexpr int64_t shortest_copy = 8;

/// Of a table [slices, width], `count` slices by their ids.
template <class T>
void select_slices(const T* table, int64_t width, const int64_t* ids, int64_t count, T* out) {
  if (width == 1) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) out[i] = table[ids[i]];
  } else if (width < shortest_copy) {
    for (int64_t i = 0; i < count; ++i) {
      const T* slice = table + ids[i] * width;
      for (int64_t k = 0; k < shortest_copy && k < width; ++k) out[i * width + k] = slice[k];  // unrolled, by its bound
    }
  } else {
    for (int64_t i = 0; i < count; ++i) std::copy_n(table + ids[i] * width, width, out + i * width);
  }
}

/// Contiguous ids [count] -> the view [outer, count, inner]
Tensor for_each_element(const Tensor& ids, const Around& at) {
  return view::strided(ids, {at.outer, ids.numel(), at.inner}, {0, 1, 0});
}

}  // namespace

uint64_t greatest_unsigned(const Tensor& index) {
  const Tensor ids = dense(index);
  const auto* id = reinterpret_cast<const uint64_t*>(ids.data<int64_t>());
  const int64_t count = ids.numel();
  std::array<uint64_t, 4> greatest{};  // several, so that no comparison waits for the one before
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int64_t k = 0; k < 4; ++k) greatest[k] = std::max(greatest[k], id[i + k]);
  }
  for (; i < count; ++i) greatest[0] = std::max(greatest[0], id[i]);
  return std::ranges::max(greatest);
}

std::optional<int64_t> first_out_of_range(const Tensor& index, int64_t bound, std::optional<int64_t> exempt) {
  const Tensor ids = dense(index);
  const int64_t* begin = ids.data<int64_t>();
  const int64_t* end = begin + ids.numel();
  if (greatest_unsigned(ids) < static_cast<uint64_t>(bound)) return std::nullopt;
  const int64_t* bad = std::find_if(begin, end, [&](int64_t id) { return (id < 0 || id >= bound) && id != exempt; });
  return bad == end ? std::nullopt : std::optional(*bad);
}

Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  if (const EncodedMatrix* matrix = EncodedMatrix::of(x)) {
    const std::optional<detail::WeightBlock> block = detail::WeightBlock::of(x);
    const bool is_whole = block && block->outputs == matrix->outputs() && block->inputs == matrix->inputs();
    if (is_whole && dim == 0 && !block->is_transposed) return matrix->decode(index);
  }
  const Tensor ids = dense(index);
  const Around from(x.shape(), dim);
  const int64_t count = ids.numel();
  const Shape shape = resized(x.shape(), dim, count);
  constexpr int64_t cost_of_a_copy = 128;  // in elements, before its first
  if (!x.is_contiguous() && shape.numel() + count * cost_of_a_copy < x.numel()) {
    Tensor y = empty(shape, x.type());
    for (int64_t i = 0; i < count; ++i) {
      copy(view::sliced(x, dim, ids.data<int64_t>()[i], 1), view::sliced(y, dim, i, 1));
    }
    return y;
  }
  const Tensor table = dense(x);
  Tensor y = empty(shape, x.type());
  if (y.numel() == 0) return y;
  with_element(x.dtype(), [&]<class T>() {
    const T* in = table.data<T>();
    const auto* id = ids.data<int64_t>();
    parallel_for(from.outer * count, from.inner + 4, [=, out = writable<T>(y)](int64_t begin, int64_t end) {
      for (int64_t outer = begin / count; outer * count < end; ++outer) {
        const int64_t first = std::max<int64_t>(begin - outer * count, 0);
        const int64_t last = std::min(end - outer * count, count);
        select_slices(in + outer * from.size * from.inner, from.inner, id + first, last - first,
                      out + (outer * count + first) * from.inner);
      }
    });
  });
  return y;
}

void select_in_place(const Tensor& x, const Tensor& index) {
  std::vector<std::pair<int64_t, int64_t>> moves;  // from and to
  for (int64_t to = 0; int64_t from : index.to_vector<int64_t>()) {
    if (from != to) moves.emplace_back(from * x.strides()[0], to * x.strides()[0]);
    ++to;
  }
  const int64_t width = x.size(2);
  const int64_t count = std::ssize(moves);
  with_float(x.dtype(), [&]<class T>() {
    parallel_for(x.size(1), 2 * count * width, [&, data = writable<T>(x)](int64_t begin, int64_t end) {
      std::vector<T> aside(count * width);
      T* held = aside.data();
      for (int64_t position = begin; position < end; ++position) {
        T* at = data + position * x.strides()[1];
        for (int64_t i = 0; i < count; ++i) std::copy_n(at + moves[i].first, width, held + i * width);
        for (int64_t i = 0; i < count; ++i) std::copy_n(held + i * width, width, at + moves[i].second);
      }
    });
  });
}

void index_add(const Tensor& out, int64_t dim, const Tensor& index, const Tensor& source) {
  const Tensor slices = dense(source);
  const Tensor ids = dense(index);
  const Around to(out.shape(), dim);
  const int64_t count = ids.numel();
  if (out.numel() == 0) return;
  if (to.inner < shortest_copy) {
    const Tensor each = for_each_element(ids, to);
    const Tensor lines = view::reshaped(out, {to.outer, to.size, to.inner});
    return scatter("index_add", Joining::add, lines, 1, each, view::reshaped(slices, each.shape()));
  }
  with_float(out.dtype(), [&]<class T>() {
    const T* in = slices.data<T>();
    const auto* id = ids.data<int64_t>();
    // A thread owns a range of the destination's slices, so repeated indices neither race nor change their order.
    T* sums = writable<T>(out);
    parallel_for(to.outer * to.size, count * to.inner / to.size, [=](int64_t begin, int64_t end) {
      for (int64_t outer = begin / to.size; outer * to.size < end; ++outer) {
        for (int64_t i = 0; i < count; ++i) {
          const int64_t slice = outer * to.size + id[i];
          if (slice < begin || slice >= end) continue;
          T* sum = sums + slice * to.inner;
          std::transform(sum, sum + to.inner, in + (outer * count + i) * to.inner, sum, std::plus());
        }
      }
    });
  });
}

Tensor take(const Tensor& x, const Tensor& positions) {
  if (x.is_contiguous() || x.numel() <= 2 * positions.numel()) {
    return index_select(view::reshaped(x, {x.numel()}), 0, positions);
  }
  Tensor y = empty(positions.shape(), x.type());
  with_element(x.dtype(), [&]<class T>() {
    const T* in = x.data<T>();
    const auto* position = positions.data<int64_t>();
    parallel_for(y.numel(), 8 * x.dim(), [&, out = writable<T>(y)](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) out[i] = in[offset_of(position[i], x.shape(), x.strides())];
    });
  });
  return y;
}

Tensor nonzero_positions(const Tensor& x) {
  // A large tensor in another layout goes a slice at a time, and is not copied whole.
  constexpr int64_t largest_copy = 1 << 22;
  if (!x.is_contiguous() && x.numel() > largest_copy) {
    int64_t dim = 0;
    while (x.shape()[dim] == 1) ++dim;
    const int64_t half = x.shape()[dim] / 2;
    const Tensor front = view::sliced(x, dim, 0, half);
    const Tensor first = nonzero_positions(front);
    const Tensor second = nonzero_positions(view::sliced(x, dim, half, x.shape()[dim] - half));
    Tensor both = empty({first.numel() + second.numel()}, DType::i64);
    auto* out = std::copy_n(first.data<int64_t>(), first.numel(), writable<int64_t>(both));
    const auto* later = second.data<int64_t>();
    std::transform(later, later + second.numel(), out, [start = front.numel()](int64_t i) { return start + i; });
    return both;
  }
  const Tensor flags = dense(x, DType::boolean);
  const auto count = reduce(Reducer::count, view::reshaped(flags, {1, x.numel(), 1}), DType::i64).item<int64_t>();
  Tensor positions = empty({count}, DType::i64);
  const auto* flag = flags.data<bool>();
  auto* out = writable<int64_t>(positions);
  for (int64_t i = 0, found = 0; found < count; ++i) {  // with no branch, which would be mispredicted
    out[found] = i;
    found += flag[i];
  }
  return positions;
}

/// The positions rise, so each index follows from the one before, and seldom takes a division.
Tensor unravel(const Tensor& positions, const Shape& shape) {
  const int64_t count = positions.numel();
  const int64_t rank = shape.size();
  Tensor indices = empty({count, rank}, DType::i64);
  if (rank == 0) return indices;
  const auto* position = positions.data<int64_t>();
  auto* out = writable<int64_t>(indices);
  std::array<int64_t, Shape::max_size> index{};
  for (int64_t i = 0; i < count; ++i) {
    index[rank - 1] += position[i] - (i == 0 ? 0 : position[i - 1]);
    for (int64_t d = rank - 1; index[d] >= shape[d]; --d) {
      index[d - 1] += index[d] / shape[d];
      index[d] %= shape[d];
    }
    for (int64_t d = 0; d < rank; ++d) out[i * rank + d] = index[d];
  }
  return indices;
}

Tensor draw_by_sums(const Tensor& sums, const Tensor& uniform) {
  const int64_t n = sums.size(-1);
  const int64_t count = uniform.size(-1);
  Tensor drawn = empty(uniform.shape(), DType::i64);
  const auto* all = sums.data<double>();
  const auto* share = uniform.data<double>();
  parallel_for(drawn.numel(), 32, [=, out = writable<int64_t>(drawn)](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const double* row = all + i / count * n;
      const double total = row[n - 1];
      // Kept below the total, so that a class of weight 0 at the end is never drawn.
      out[i] = std::upper_bound(row, row + n, std::min(share[i] * total, std::nextafter(total, 0.0))) - row;
    }
  });
  return drawn;
}

}  // namespace reel::kernels
