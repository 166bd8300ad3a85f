#pragma once

#include <reel/core/cpu/product.h>
#include <reel/core/function_ref.h>

#include <string>

// OpenBLAS, on the calling thread alone.
namespace reel::kernels::blas {

/// Whether to give it products. Not if its vectors differ in width from those of Reel's instruction set, as on the CPUs
/// that it misdetects; and never its serial build, which gives wrong products when two threads are inside it. Nor
/// if the process had a limit on its memory at the first product.
bool is_fit();

/// Such as "OpenBLAS SkylakeX".
std::string kernel_name();

/// Calls `work`, which may call OpenBLAS and its LAPACK, whether or not it is fit for products. Threads take turns at
/// the serial build. Under a limit on memory, it throws if OpenBLAS would find no room.
void call_inside(detail::FunctionRef<void()> work);

/// The sizes and strides fit 32 bits.
template <class T>
void multiply(const Product<T>& p);

}  // namespace reel::kernels::blas
