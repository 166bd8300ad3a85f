#pragma once

#include <reel/ops/cpu/product.h>

#include <string>

// OpenBLAS, on the calling thread alone.
namespace reel::kernels::blas {

/// Whether to give it products. Not if its vectors differ in width from those of Reel's instruction set, as on the CPUs
/// that it misdetects; and never its serial build, which gives wrong products when two threads are inside it. Nor
/// if the process had a limit on its memory at the first product.
bool is_fit();

/// Such as "OpenBLAS SkylakeX".
std::string kernel_name();

/// The sizes and strides fit 32 bits.
template <class T>
void multiply(const Product<T>& p);

}  // namespace reel::kernels::blas
