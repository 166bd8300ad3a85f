#pragma once

#include <reel/core/tensor.h>

#include <vector>

namespace reel::kernels {

/// A sparse linear map along one dimension, as for resizing: each result is a weighted sum of a few sources.
struct Resampling {
  struct Term {
    int64_t source;
    double weight;
  };

  int64_t sources;
  std::vector<int64_t> ends{};  ///< for each result, where its terms end
  std::vector<Term> terms{};

  int64_t results() const { return std::ssize(ends); }
};

/// Whether images [batch, channels, height, width] lie pixel by pixel, each with its many channels side by side.
bool has_channels_last(const Tensor& x);

/// Along the height or the width of images of floats. Those with their channels last stay so.
Tensor resample(const Resampling& map, const Tensor& x, int64_t dim);

}  // namespace reel::kernels
