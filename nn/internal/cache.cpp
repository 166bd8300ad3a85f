#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/core/record.h>
#include <reel/nn/internal/cache.h>
#include <reel/ops/cpu/index.h>
#include <reel/ops/index.h>
#include <reel/ops/slice.h>

namespace reel::nn {
namespace {

using reel::detail::Access;

/// Whether each row of `past` can grow to `length` positions in place, without changing any other tensor.
bool has_room(const Tensor& past, int64_t length) {
  reel::detail::Storage& storage = Access::storage(past);
  const int64_t width = past.size(2);
  const int64_t row = past.strides()[0];
  return storage.references == 1 && !storage.is_foreign && !past.is_tracked() &&
         Access::bytes(past) == storage.data() && past.strides() == Shape{row, width, 1} && length * width <= row &&
         past.size(0) * row * element_size(past.dtype()) <= storage.capacity;
}

}  // namespace

void append(Tensor& past, const Tensor& more) {
  if (past.dim() != 3 || more.shape() != resized(past.shape(), 1, more.size(-2)) || more.type() != past.type() ||
      reel::detail::is_recorded({past, more})) {
    past = cat({past, more}, -2);
    return;
  }
  const Profiled profiled("cache");
  const int64_t before = past.size(1);
  const int64_t length = before + more.size(1);
  if (!has_room(past, length)) {
    // A short cache grows in steps that every batch repeats, so that each reuses the last one's blocks. A long one is
    // much of the process's memory, so it grows by an eighth and leaves nothing behind.
    constexpr int64_t long_cache = 256;  // positions
    constexpr int64_t short_step = 32;
    const int64_t room = length < long_cache ? (length / short_step + 1) * short_step : length + length / 8;
    Tensor larger = view::sliced(empty(resized(past.shape(), 1, room), past.type()), 1, 0, before);
    if (before >= long_cache && Access::storage(past).references == 1) Access::storage(past).is_outgrown = true;
    kernels::copy(past, larger);
    past = std::move(larger);
  }
  kernels::copy(more, view::sliced(past, 1, before, more.size(1)));
  past = view::sliced(past, 1, 0, length);
}

void keep_rows(Tensor& past, const Tensor& rows) {
  if (past.dim() != 3 || rows.numel() > past.size(0) || !has_room(past, past.size(1))) {
    past = index_select(past, 0, rows);
    return;
  }
  const Tensor checked = index_select(arange(past.size(0)), 0, rows);
  const Profiled profiled("cache");
  kernels::select_in_place(past, checked);
  past = view::sliced(past, 0, 0, rows.numel());
}

}  // namespace reel::nn
