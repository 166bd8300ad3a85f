#pragma once

#include <reel/core/cpu/packed.h>
#include <reel/core/internal/access.h>
#include <reel/core/internal/registration.h>

#include <span>

namespace reel::kernels {

/// Memory for a store's encoded weights. They lie end to end, so that even small ones get huge pages.
class WeightArena {
 public:
  struct Room {
    detail::StorageRef block;
    float* first;
  };

  Room take(int64_t words);

 private:
  detail::StorageRef block_;
  int64_t used_ = 0;   // bytes of that block
  int64_t taken_ = 0;  // bytes of all blocks
};

/// A weight [outputs, inputs], held as the panels of one kernel and in no other form.
class EncodedMatrix {
 public:
  EncodedMatrix(Precision precision, int64_t outputs, int64_t inputs, WeightArena& arena);

  /// That of a parameter or a view of one, or null.
  static EncodedMatrix* of(const Tensor& x) {
    const detail::Storage& storage = detail::Access::storage(x);
    return storage.elements ? nullptr : storage.registration->encoded.get();
  }

  Precision precision() const { return precision_; }
  int64_t outputs() const { return outputs_; }
  int64_t inputs() const { return inputs_; }
  const PackedKernel<float>& kernel() const { return kernel_; }

  /// The panel that holds an output.
  float* panel(int64_t output) const { return room_.first + output / kernel_.panel_columns * panel_size_; }
  std::span<char> bytes() const;

  /// How many rows to encode or decode at a time: about a MiB's worth, and whole panels of any kernel.
  static int64_t rows_at_once(int64_t inputs);

  /// Sets outputs from `first`, the start of a panel, to rows [count, inputs] of floats.
  void encode(const Tensor& rows, int64_t first);

  /// -> [count, inputs], in f32 or, during a gradient check, f64
  Tensor decode(int64_t first, int64_t count) const;

  /// The same for the outputs that ids [count] name.
  Tensor decode(const Tensor& ids) const;

 private:
  /// Writes some outputs of one panel, as [count, inputs].
  void unpack(int64_t first, int64_t count, std::byte* out, DType dtype) const;

  Precision precision_;
  int64_t outputs_, inputs_;
  const PackedKernel<float>& kernel_;
  int64_t panel_size_;
  WeightArena::Room room_;
};

/// Sets the whole of an encoded parameter to `source`, which broadcasts to it, and may be encoded too.
void encode_into(const Tensor& source, const Tensor& parameter);

/// The values of any view of an encoded parameter.
Tensor decoded_view(const Tensor& view);

}  // namespace reel::kernels
