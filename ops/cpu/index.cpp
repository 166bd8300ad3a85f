#include <reel/core/cpu/basic.h>
#include <reel/core/cpu/loops.h>
#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/ops/cpu/index.h>

#include <algorithm>

namespace reel::kernels {

std::optional<int64_t> first_out_of_range(const Tensor& index, int64_t bound, std::optional<int64_t> exempt) {
  const Tensor ids = dense(index);
  const int64_t *begin = ids.data<int64_t>(), *end = begin + ids.numel();
  const int64_t* bad = std::find_if(begin, end, [&](int64_t id) { return (id < 0 || id >= bound) && id != exempt; });
  return bad == end ? std::nullopt : std::optional(*bad);
}

Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  const Tensor table = dense(x), ids = dense(index);
  const Around from(x.shape(), dim);
  const int64_t count = ids.numel();
  Tensor y = empty(resized(x.shape(), dim, count), x.type());
  with_element(x.dtype(), [&]<class T>() {
    const T* in = table.data<T>();
    const auto* id = ids.data<int64_t>();
    parallel_for(from.outer * count, from.inner + 4, [=, out = y.mutable_data<T>()](int64_t begin, int64_t end) {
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
  const int64_t width = x.size(2), count = std::ssize(moves);
  with_float(x.dtype(), [&]<class T>() {
    parallel_for(x.size(1), 2 * count * width, [&, data = x.mutable_data<T>()](int64_t begin, int64_t end) {
      std::vector<T> aside(count * width);
      T* held = aside.data();
      for (T* at = data + begin * x.strides()[1]; begin < end; ++begin, at += x.strides()[1]) {
        for (int64_t i = 0; i < count; ++i) std::copy_n(at + moves[i].first, width, held + i * width);
        for (int64_t i = 0; i < count; ++i) std::copy_n(held + i * width, width, at + moves[i].second);
      }
    });
  });
}

void index_add(const Tensor& out, int64_t dim, const Tensor& index, const Tensor& source) {
  const Tensor slices = dense(source), ids = dense(index);
  const Around to(out.shape(), dim);
  const int64_t count = ids.numel();
  if (out.numel() == 0) return;
  with_float(out.dtype(), [&]<class T>() {
    const T* in = slices.data<T>();
    const auto* id = ids.data<int64_t>();
    // A thread owns a range of the destination's slices, so repeated indices neither race nor change their order.
    parallel_for(to.outer * to.size, count * to.inner / to.size,
                 [=, sums = out.mutable_data<T>()](int64_t begin, int64_t end) {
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
  const auto *id = index.data<int64_t>(), *in = source.data<int64_t>();
  auto* to = out.mutable_data<int64_t>();
  for (int64_t i = 0, count = index.numel(); i < count; ++i) to[id[i]] = in[i];
}

Tensor true_positions(const Tensor& mask) {
  const Tensor flags = dense(mask);
  const bool* flag = flags.data<bool>();
  std::vector<int64_t> positions;
  for (int64_t i = 0, count = flags.numel(); i < count; ++i) {
    if (flag[i]) positions.push_back(i);
  }
  return tensor(positions);
}

}  // namespace reel::kernels
