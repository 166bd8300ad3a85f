#pragma once

#include <reel/core/cpu/loops.h>
#include <reel/ops/cpu/elementwise.h>

// Functions of one element at a time, for what vectors cannot do. One copy serves every instruction set.
namespace reel::kernels {

/// A vector kernel leaves a NaN where an argument is beyond its range. These compute each such element again.
void mend(const Run& run, DType dtype, Unary op);
void mend(const Run& run, DType dtype, Binary op);

/// Any but `add` and `subtract`, which have vectors.
void integer_binary(const Run& run, Binary op);

}  // namespace reel::kernels
