#pragma once

#include <reel/core/cpu/product.h>
#include <reel/core/precision.h>

// Reel's own products, which run a tile of registers over panels of the right factor.
namespace reel::kernels {

/// For a product with a side below this, rounding both factors to bf16 costs more than it saves.
constexpr int64_t least_bf16_side = 32;

/// The kernel for one instruction set and one precision.
template <class T>
struct PackedKernel {
  int64_t tile_rows;
  int64_t panel_columns;
  int64_t lanes;  ///< in a vector. Packing fills the last one up with zeros

  /// How many T one panel takes, of a right factor with k rows.
  int64_t (*panel_size)(int64_t k);

  /// Packs b [k, n] into as many panels as cover it.
  void (*pack)(Matrix<const T> b, int64_t k, int64_t n, T* panels);

  /// `panels` hold `p.b`, or, in f32 and bf16, are null to have it packed on the way.
  void (*multiply)(const Product<T>& p, const T* panels);

  /// Gives `count` columns of a panel back, from `first` on, as out [count, k].
  void (*unpack)(const T* panel, int64_t k, int64_t first, int64_t count, T* out);
};

/// For the instruction set in use. In f64 the precision makes no difference.
template <class T>
const PackedKernel<T>& packed_kernel(Precision precision);
template <>
const PackedKernel<float>& packed_kernel(Precision precision);
template <>
const PackedKernel<double>& packed_kernel(Precision precision);

/// That for int8 or int4, whose panels are the same on every instruction set.
const PackedKernel<float>& quantized_kernel(Precision precision);

/// Whether the instruction set in use multiplies bf16 faster than f32.
bool is_bf16_faster();

}  // namespace reel::kernels
