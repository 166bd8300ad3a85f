#pragma once

#include <reel/core/parameters.h>

// Three ways to tell attention about order. `first` is the position of the first step, as when a cache holds others.
namespace reel::nn {

/// Adds sin(position / 10000^(2 i / width)) to column 2 i of x [..., time, width], and the cosine to column 2 i + 1
/// (Vaswani et al. 2017, section 3.5).
struct SinusoidalPositions {
  Tensor operator()(const Tensor& x, int64_t first = 0) const;
};

struct LearnedOptions {
  Initializer init = init::normal(0, 0.02);
};

/// Adds a row of its table to each step of x [..., time, width].
struct LearnedPositions {
  LearnedPositions(const Scope& scope, int64_t count, int64_t width, const LearnedOptions& options = {});
  Tensor operator()(const Tensor& x, int64_t first = 0) const;

  Tensor weight;  ///< [count, width]
};

struct RelativeOptions {
  bool causal = false;  ///< all the buckets are for the past; otherwise half are for the future
  int64_t buckets = 32;
  int64_t max_distance = 128;
};

/// A learned bias on each head's scores, by distance (Raffel et al. 2020). In each direction, half the buckets hold one
/// distance each, and the rest grow logarithmically up to `max_distance`.
struct RelativePositions {
  RelativePositions(const Scope& scope, int64_t heads, const RelativeOptions& options = {});

  /// [heads, time, first + time], for `Masking::bias`
  Tensor operator()(int64_t time, int64_t first = 0) const;

  Tensor weight;  ///< [buckets, heads]
  RelativeOptions options;
};

}  // namespace reel::nn
