#pragma once

#include <reel/core/tensor.h>

// A cache's keys and values are [rows, positions, width]. They change in place while nothing else holds their storage
// and no tape needs them, since new memory for each step would cost more than attention does.
namespace reel::nn {

/// past = cat({past, more}, -2)
void append(Tensor& past, const Tensor& more);

/// past = index_select(past, 0, rows)
void keep_rows(Tensor& past, const Tensor& rows);

}  // namespace reel::nn
