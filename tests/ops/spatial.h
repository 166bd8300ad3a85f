#pragma once

#include "records.h"

/// A convolution by its definition, with two spatial dimensions. Options are {height, width}.
struct PlainConvolution {
  Shape input, weight;
  Shape stride{1, 1}, padding{0, 0}, dilation{1, 1};
  int64_t groups = 1;

  ConvOptions options() const {
    return {{stride[0], stride[1]}, {padding[0], padding[1]}, {dilation[0], dilation[1]}, groups};
  }

  Shape output() const {
    const auto size = [&](int64_t d) {
      return (input[2 + d] + 2 * padding[d] - dilation[d] * (weight[2 + d] - 1) - 1) / stride[d] + 1;
    };
    return {input[0], weight[0], size(0), size(1)};
  }

  /// Calls `term` with the indices into the input and the weight of each product in the result at `i`.
  void each_term(const Shape& i, const std::function<void(const Shape& x, const Shape& w)>& term) const {
    each_index({weight[1], weight[2], weight[3]}, [&](const Shape& k) {
      const int64_t row = i[2] * stride[0] - padding[0] + k[1] * dilation[0],
                    column = i[3] * stride[1] - padding[1] + k[2] * dilation[1];
      if (row < 0 || row >= input[2] || column < 0 || column >= input[3]) return;
      term({i[0], i[1] / (weight[0] / groups) * weight[1] + k[0], row, column}, {i[1], k[0], k[1], k[2]});
    });
  }
};
