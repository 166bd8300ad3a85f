#pragma once

#include <reel/core/tensor.h>

#include <string>

// One tensor in NumPy's .npy format.
namespace reel {

/// Reads either byte order, and C or Fortran order. 16-bit floats become f32, and all integers i64. Any other dtype,
/// such as pickled objects, is an error.
Tensor load_npy(const std::string& path);

/// Writes atomically.
void save_npy(const Tensor& x, const std::string& path);

}  // namespace reel
