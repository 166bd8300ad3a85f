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

/// Along `dim` of floats.
Tensor resample(const Resampling& map, const Tensor& x, int64_t dim);

}  // namespace reel::kernels
