#pragma once

#include <reel/core/tensor.h>

#include <string_view>

namespace reel {

/// Einstein summation, as in einsum("bqd,bkd->bqk", {queries, keys}). Labels are letters, and "..." stands for any
/// dimensions, which broadcast. With no "->", the result has the labels that appear once, in alphabetical order. The
/// operands are multiplied in pairs, smallest result first, each pair as one batched matrix product.
Tensor einsum(std::string_view equation, TensorList operands);

}  // namespace reel
