#include <reel/core/cpu/basic.h>
#include <reel/core/cpu/loops.h>
#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/ops/cpu/index.h>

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

}  // namespace

std::optional<int64_t> first_out_of_range(const Tensor& index, int64_t bound, std::optional<int64_t> exempt) {
  const Tensor ids = dense(index);
  const int64_t* begin = ids.data<int64_t>();
  const int64_t* end = begin + ids.numel();
  const int64_t* bad = std::find_if(begin, end, [&](int64_t id) { return (id < 0 || id >= bound) && id != exempt; });
  return bad == end ? std::nullopt : std::optional(*bad);
}

Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  const Tensor ids = dense(index);
  const Around from(x.shape(), dim);
  const int64_t count = ids.numel();
  Tensor y = empty(resized(x.shape(), dim, count), x.type());
  constexpr int64_t cost_of_a_copy = 128;  // in elements, before its first
  if (!x.is_contiguous() && y.numel() + count * cost_of_a_copy < x.numel()) {
    for (int64_t i = 0; i < count; ++i) {
      copy(view::sliced(x, dim, ids.data<int64_t>()[i], 1), view::sliced(y, dim, i, 1));
    }
    return y;
  }
  const Tensor table = dense(x);
  with_element(x.dtype(), [&]<class T>() {
    const T* in = table.data<T>();
    const auto* id = ids.data<int64_t>();
    parallel_for(from.outer * count, from.inner + 4, [=, out = writable<T>(y)](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        std::copy_n(in + (i / count * from.size + id[i % count]) * from.inner, from.inner, out + i * from.inner);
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

void index_copy(const Tensor& out, const Tensor& index, const Tensor& source) {
  const auto* id = index.data<int64_t>();
  const auto* in = source.data<int64_t>();
  auto* to = writable<int64_t>(out);
  for (int64_t i = 0, count = index.numel(); i < count; ++i) to[id[i]] = in[i];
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
  std::vector<int64_t> positions;
  const int64_t length = x.dim() == 0 ? 1 : x.shape()[-1];
  const int64_t stride = x.dim() == 0 ? 1 : x.strides()[-1];
  with_element(x.dtype(), [&]<class T>() {
    const T* in = x.data<T>();
    for (int64_t first = 0, count = x.numel(); first < count; first += length) {
      const Strided<const T> row{in + offset_of(first, x.shape(), x.strides()), stride};
      for (int64_t i = 0; i < length; ++i) {
        if (row[i] != T{}) positions.push_back(first + i);
      }
    }
  });
  return tensor(positions);
}

Tensor unravel(const Tensor& positions, const Shape& shape) {
  const int64_t count = positions.numel();
  Tensor indices = empty({count, shape.size()}, DType::i64);
  const auto* position = positions.data<int64_t>();
  auto* out = writable<int64_t>(indices);
  for (int64_t i = 0; i < count; ++i) {
    int64_t rest = position[i];
    for (int64_t d = shape.size() - 1; d >= 0; --d) {
      out[i * shape.size() + d] = rest % shape[d];
      rest /= shape[d];
    }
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
