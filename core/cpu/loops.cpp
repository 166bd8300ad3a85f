#include <reel/core/cpu/loops.h>

#include <algorithm>
#include <cstring>

namespace reel::kernels {
namespace {

using detail::Access;
using RunBody = detail::FunctionRef<void(const Run&)>;

/// One element, as often as fills the widest vector.
class Repeats {
 public:
  std::byte* of(const std::byte* element, int64_t size) {
    uint64_t word = 0;
    if (size == 8) std::memcpy(&word, element, 8);
    if (size == 4) std::memcpy(&word, element, 4);
    words_.fill(size == 4 ? word | word << 32 : word);
    return reinterpret_cast<std::byte*>(words_.data());
  }

  static bool can_hold(int64_t size) { return size > 1; }

 private:
  alignas(64) std::array<uint64_t, 8> words_;
};

/// Turns one thread's tiles into runs.
class Stager {
 public:
  Stager(const Tiling& tiling, bool heeds_masks, RunBody body)
      : tiling_(tiling), heeds_masks_(heeds_masks), body_(body) {}

  void run(Patches tile) {
    const Patch out = tile.operands[0];
    bool is_one_run = true;
    for (size_t k = 0; k < tiling_.operands(); ++k) {
      if (needs_buffer(tile, k)) tile.operands[k] = buffered(tile, k);
      const Patch& patch = tile.operands[k];
      is_one_run &= patch.row_stride == patch.column_stride * tile.columns;
    }
    if (is_one_run) {
      run_from(tile, 0, tile.rows * tile.columns);
    } else {
      for (int64_t row = 0; row < tile.rows; ++row) run_from(tile, row, tile.columns);
    }
    if (tile.operands[0].data == out.data) return;
    copy_patch(tile.operands[0], out, tile.rows, tile.columns, tiling_.element_size(0));
  }

 private:
  static constexpr int64_t shortest_run = 512;  // bytes. Shorter rows are joined, since each call costs a few vectors

  struct Buffer {
    alignas(64) std::array<std::byte, Patches::max_bytes> bytes;
    const std::byte* source = nullptr;  // of the rectangle that it holds
    int64_t rows = 0;
    int64_t columns = 0;
  };

  bool needs_buffer(const Patches& tile, size_t k) const {
    const Patch& patch = tile.operands[k];
    const bool may_repeat = heeds_masks_ && k > 0 && Repeats::can_hold(tiling_.element_size(k));
    const bool suits_runs = patch.column_stride == 1 || (patch.column_stride == 0 && may_repeat);
    const bool has_gaps = tile.rows > 1 && patch.row_stride != patch.column_stride * tile.columns;
    return !suits_runs || (has_gaps && tile.columns * tiling_.widest_element() < shortest_run);
  }

  /// A broadcast input is often the same from one tile to the next, and is then copied once.
  Patch buffered(const Patches& tile, size_t k) {
    Buffer& buffer = buffers_[k];
    const Patch& patch = tile.operands[k];
    const Patch copy{buffer.bytes.data(), tile.columns, 1};
    const bool is_there = buffer.source == patch.data && buffer.rows == tile.rows && buffer.columns == tile.columns;
    if (k == 0 || is_there) return copy;
    copy_patch(patch, copy, tile.rows, tile.columns, tiling_.element_size(k));
    buffer.source = patch.data;
    buffer.rows = tile.rows;
    buffer.columns = tile.columns;
    return copy;
  }

  void run_from(const Patches& tile, int64_t row, int64_t size) {
    Run run{.size = size, .data = {}};
    for (size_t k = 0; k < tiling_.operands(); ++k) {
      const Patch& patch = tile.operands[k];
      run.data[k] = patch.data + row * patch.row_stride * tiling_.element_size(k);
      if (patch.column_stride != 0) continue;
      run.data[k] = repeats_[k].of(run.data[k], tiling_.element_size(k));
      run.masks[k] = 0;
    }
    body_(run);
  }

  const Tiling& tiling_;
  bool heeds_masks_;
  RunBody body_;
  std::array<Repeats, Patches::max_operands> repeats_;
  std::array<Buffer, Patches::max_operands> buffers_;
};

/// The shortest way, for small tensors that are all alike. Tells whether they were.
bool run_at_once(const Tensor& out, TensorList inputs, RunBody body) {
  constexpr int64_t most_elements = 256;
  Run all{.size = out.numel(), .data = {}};
  if (all.size == 0 || all.size > most_elements || !out.is_contiguous()) return false;
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (inputs[k].shape() != out.shape() || inputs[k].strides() != out.strides()) return false;
    all.data[k + 1] = Access::bytes(inputs[k]);
  }
  all.data[0] = Access::mutable_bytes(out);
  body(all);
  return true;
}

/// The short way, for tensors that are one run each. Tells whether they were.
bool run_plainly(const Tensor& out, TensorList inputs, int64_t cost, bool heeds_masks, RunBody body) {
  if (!out.is_contiguous()) return false;
  Run all{.size = out.numel(), .data = {}};
  std::array<int64_t, Patches::max_operands> sizes{element_size(out.dtype())};
  std::array<Repeats, Patches::max_operands> repeats;
  for (size_t k = 1; k <= inputs.size(); ++k) {
    const Tensor& x = inputs[k - 1];
    const int64_t count = x.numel();
    sizes[k] = element_size(x.dtype());
    all.data[k] = Access::bytes(x);
    if (count == all.size && x.is_contiguous()) continue;
    if (count != 1 || !heeds_masks || !Repeats::can_hold(sizes[k])) return false;
    all.data[k] = repeats[k].of(all.data[k], sizes[k]);
    all.masks[k] = 0;
  }
  all.data[0] = Access::mutable_bytes(out);
  parallel_for(all.size, cost, [&](int64_t begin, int64_t end) {
    Run part = all;
    part.size = end - begin;
    for (size_t k = 0; k <= inputs.size(); ++k) part.data[k] += (begin & part.masks[k]) * sizes[k];
    body(part);
  });
  return true;
}

void run_by_tiles(const Tensor& out, TensorList inputs, int64_t cost, bool heeds_masks, RunBody body) {
  const Tiling tiling(out, inputs);
  parallel_for(tiling.count(), cost * tiling.tile_size(), [&](int64_t begin, int64_t end) {
    Stager stager(tiling, heeds_masks, body);
    for (int64_t i = begin; i < end; ++i) stager.run(tiling[i]);
  });
}

void cover_with_runs(const Tensor& out, TensorList inputs, int64_t cost, bool heeds_masks, RunBody body) {
  if (run_at_once(out, inputs, body) || run_plainly(out, inputs, cost, heeds_masks, body)) return;
  run_by_tiles(out, inputs, cost, heeds_masks, body);
}

}  // namespace

void for_each_run(const Tensor& out, TensorList inputs, int64_t cost, RunBody body) {
  cover_with_runs(out, inputs, cost, false, body);
}

void for_each_vector_run(const Tensor& out, TensorList inputs, int64_t cost, RunBody body) {
  cover_with_runs(out, inputs, cost, true, body);
}

void for_each_tile(const Tensor& out, TensorList inputs, int64_t cost, detail::FunctionRef<void(const Patches&)> body) {
  const Tiling tiling(out, inputs);
  parallel_for(tiling.count(), cost * tiling.tile_size(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) body(tiling[i]);
  });
}

}  // namespace reel::kernels
