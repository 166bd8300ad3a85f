#include <reel/core/cpu/basic.h>
#include <reel/core/cpu/encoded.h>
#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/core/threads.h>

#include <algorithm>
#include <vector>

namespace reel::kernels {

using detail::Access;
using detail::WeightBlock;

/// Each block is as large as all before it, up to a limit. Its unused end takes no memory, as nothing touches it.
WeightArena::Room WeightArena::take(int64_t words) {
  constexpr int64_t cache_line = 64;
  constexpr int64_t largest_block = 128 << 20;
  const int64_t bytes = (words * int64_t{sizeof(float)} + cache_line - 1) / cache_line * cache_line;
  if (!block_.get() || used_ + bytes > block_.get()->size) {
    block_ = detail::StorageRef(detail::allocate(std::max(bytes, std::min(taken_, largest_block))));
    used_ = 0;
  }
  auto* first = reinterpret_cast<float*>(block_.get()->data() + used_);
  used_ += bytes;
  taken_ += bytes;
  return {block_, first};
}

EncodedMatrix::EncodedMatrix(Precision precision, int64_t outputs, int64_t inputs, WeightArena& arena)
    : precision_(precision),
      outputs_(outputs),
      inputs_(inputs),
      kernel_(packed_kernel<float>(precision)),
      panel_size_(kernel_.panel_size(inputs)),
      room_(arena.take((outputs + kernel_.panel_columns - 1) / kernel_.panel_columns * panel_size_)) {}

std::span<char> EncodedMatrix::bytes() const {
  return {reinterpret_cast<char*>(room_.first), reinterpret_cast<char*>(panel(outputs_ - 1) + panel_size_)};
}

int64_t EncodedMatrix::rows_at_once(int64_t inputs) {
  constexpr int64_t elements = 1 << 18;
  constexpr int64_t widest_panel = 64;
  return std::max<int64_t>(elements / inputs / widest_panel, 2) * widest_panel;
}

void EncodedMatrix::encode(const Tensor& rows, int64_t first) {
  const Tensor values = dense(rows, detail::is_widening() ? DType::f64 : DType::f32);
  const Matrix<const float> columns{values.data<float>(), inputs_, true};
  const int64_t width = kernel_.panel_columns;
  const int64_t count = rows.size(0);
  parallel_for((count + width - 1) / width, 4 * width * inputs_, [&](int64_t begin, int64_t end) {
    const int64_t size = std::min(end * width, count) - begin * width;
    kernel_.pack(columns.from(0, begin * width), inputs_, size, panel(first + begin * width));
  });
}

void EncodedMatrix::unpack(int64_t first, int64_t count, std::byte* out, DType dtype) const {
  std::vector<float> narrow(dtype == DType::f64 ? count * inputs_ : 0);
  float* rows = dtype == DType::f64 ? narrow.data() : reinterpret_cast<float*>(out);
  kernel_.unpack(panel(first), inputs_, first % kernel_.panel_columns, count, rows);
  if (dtype == DType::f64) convert_all(rows, count * inputs_, reinterpret_cast<double*>(out));
}

Tensor EncodedMatrix::decode(int64_t first, int64_t count) const {
  Tensor rows = empty({count, inputs_});
  std::byte* out = Access::mutable_bytes(rows);
  const int64_t width = kernel_.panel_columns;
  const int64_t first_panel = first / width;
  const int64_t panels = (first + count + width - 1) / width - first_panel;
  parallel_for(panels, 2 * width * inputs_, [&](int64_t begin, int64_t end) {
    for (int64_t panel = first_panel + begin; panel < first_panel + end; ++panel) {
      const int64_t from = std::max(panel * width, first);
      const int64_t to = std::min((panel + 1) * width, first + count);
      unpack(from, to - from, out + (from - first) * inputs_ * element_size(rows.dtype()), rows.dtype());
    }
  });
  return rows;
}

Tensor EncodedMatrix::decode(const Tensor& ids) const {
  const Tensor values = dense(ids);
  const auto* id = values.data<int64_t>();
  Tensor rows = empty({ids.numel(), inputs_});
  std::byte* out = Access::mutable_bytes(rows);
  parallel_for(ids.numel(), 4 * inputs_, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      unpack(id[i], 1, out + i * inputs_ * element_size(rows.dtype()), rows.dtype());
    }
  });
  return rows;
}

void encode_into(const Tensor& source, const Tensor& parameter) {
  EncodedMatrix& matrix = *EncodedMatrix::of(parameter);
  const std::optional<WeightBlock> block = WeightBlock::of(parameter);
  if (!block || block->outputs != matrix.outputs() || block->inputs != matrix.inputs()) {
    throw Error("'{}' is held encoded, and can only be replaced whole", Access::storage(parameter).registration->name);
  }
  if (Access::is_same_view(source, parameter)) return;
  const Tensor whole = view::expanded(source, parameter.shape());
  const Tensor rows = block->is_transposed ? view::transposed(whole) : whole;
  const bool is_own_view = &Access::storage(source) == &Access::storage(parameter);
  const int64_t step = is_own_view ? matrix.outputs() : EncodedMatrix::rows_at_once(matrix.inputs());
  detail::prepare_write(parameter, true);
  Access::storage(parameter).count_write();
  for (int64_t first = 0; first < matrix.outputs(); first += step) {
    const Tensor some = view::sliced(rows, 0, first, std::min(step, matrix.outputs() - first));
    matrix.encode(EncodedMatrix::of(some) ? decoded_view(some) : some, first);
  }
}

Tensor decoded_view(const Tensor& view) {
  const EncodedMatrix& matrix = *EncodedMatrix::of(view);
  if (const std::optional<WeightBlock> block = WeightBlock::of(view)) {
    const Tensor rows = matrix.decode(block->first_output, block->outputs);
    const Tensor part = view::sliced(rows, 1, block->first_input, block->inputs);
    return block->is_transposed ? view::transposed(part) : part;
  }
  const Tensor all = matrix.decode(0, matrix.outputs());
  const bool is_turned = Access::storage(view).registration->is_transposed();
  return view::strided(is_turned ? clone(view::transposed(all)) : all, view.shape(), view.strides(),
                       Access::offset(view));
}

}  // namespace reel::kernels
