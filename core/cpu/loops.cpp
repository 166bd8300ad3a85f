#include <reel/core/cpu/loops.h>

namespace reel::kernels {
namespace {

using detail::Access;
using RunBody = detail::FunctionRef<void(const Run&)>;

/// Turns one thread's tiles into runs.
class Stager {
 public:
  Stager(const Tiling& tiling, RunBody body) : tiling_(tiling), body_(body) {}

  void run(Patches tile) {
    const Patch out = tile.operands[0];
    bool is_one_run = true;
    for (size_t k = 0; k < tiling_.operands(); ++k) {
      if (needs_buffer(tile, k)) tile.operands[k] = buffered(tile, k);
      is_one_run &= tile.operands[k].row_stride == tile.columns;
    }
    if (is_one_run) {
      body_(run_at(tile, 0, tile.rows * tile.columns));
    } else {
      for (int64_t row = 0; row < tile.rows; ++row) body_(run_at(tile, row, tile.columns));
    }
    if (tile.operands[0].data == out.data) return;
    copy_patch(tile.operands[0], out, tile.rows, tile.columns, tiling_.element_size(0));
  }

 private:
  static constexpr int64_t shortest_run = 64;  // shorter rows are joined, since each call costs a few vectors

  struct Buffer {
    alignas(64) std::array<std::byte, Patches::max_elements * sizeof(double)> bytes;
    const std::byte* source = nullptr;  // of the rectangle that it holds
    int64_t rows = 0;
    int64_t columns = 0;
  };

  static bool needs_buffer(const Patches& tile, size_t k) {
    const Patch& patch = tile.operands[k];
    const bool has_gaps = tile.rows > 1 && patch.row_stride != tile.columns;
    return patch.column_stride != 1 || (has_gaps && tile.columns < shortest_run);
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

  Run run_at(const Patches& tile, int64_t row, int64_t size) const {
    Run run{.size = size, .data = {}};
    for (size_t k = 0; k < tiling_.operands(); ++k) {
      run.data[k] = tile.operands[k].data + row * tile.operands[k].row_stride * tiling_.element_size(k);
    }
    return run;
  }

  const Tiling& tiling_;
  RunBody body_;
  std::array<Buffer, Patches::max_operands> buffers_;
};

/// Whether all the tensors are one run each.
bool are_plain(const Tensor& out, TensorList inputs) {
  const int64_t count = out.numel();
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (inputs[k].numel() != count || !inputs[k].is_contiguous()) return false;
  }
  return out.is_contiguous();
}

void run_plain(const Tensor& out, TensorList inputs, int64_t cost, RunBody body) {
  Run all{.size = out.numel(), .data = {Access::mutable_bytes(out)}};
  for (size_t k = 0; k < inputs.size(); ++k) all.data[k + 1] = Access::bytes(inputs[k]);
  parallel_for(all.size, cost, [&](int64_t begin, int64_t end) {
    Run part = all;
    part.size = end - begin;
    for (size_t k = 0; begin > 0 && k <= inputs.size(); ++k) {
      part.data[k] += begin * element_size((k == 0 ? out : inputs[k - 1]).dtype());
    }
    body(part);
  });
}

}  // namespace

void for_each_run(const Tensor& out, TensorList inputs, int64_t cost, RunBody body) {
  if (are_plain(out, inputs)) return run_plain(out, inputs, cost, body);
  const Tiling tiling(out, inputs);
  parallel_for(tiling.count(), cost * tiling.tile_size(), [&](int64_t begin, int64_t end) {
    Stager stager(tiling, body);
    for (int64_t i = begin; i < end; ++i) stager.run(tiling[i]);
  });
}

void for_each_tile(const Tensor& out, TensorList inputs, int64_t cost, detail::FunctionRef<void(const Patches&)> body) {
  const Tiling tiling(out, inputs);
  parallel_for(tiling.count(), cost * tiling.tile_size(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) body(tiling[i]);
  });
}

}  // namespace reel::kernels
