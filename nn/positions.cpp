#include <reel/core/creation.h>
#include <reel/nn/positions.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/index.h>
#include <reel/ops/math.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

#include <cmath>
#include <numbers>

namespace reel::nn {
namespace {

void check_input_and_position(const char* layer, const Tensor& x, int64_t first) {
  if (x.dim() < 2 || first < 0) {
    throw Error("{}: needs an input [..., time, width] and a position from 0, not {} and {}", layer, x.shape(), first);
  }
}

/// The bucket of a key that lies `offset` positions after its query.
int64_t bucket_of(int64_t offset, const RelativeOptions& o) {
  const int64_t count = o.causal ? o.buckets : o.buckets / 2;  // in one direction
  const int64_t exact = count / 2;                             // of those, the ones that hold a single distance
  const int64_t base = !o.causal && offset > 0 ? count : 0;    // the future's buckets follow the past's
  const int64_t distance = o.causal ? std::max<int64_t>(-offset, 0) : std::abs(offset);
  if (distance < exact) return base + distance;
  const auto octaves = [&](int64_t d) { return std::log2(static_cast<double>(d) / static_cast<double>(exact)); };
  const double beyond = octaves(distance) * static_cast<double>(count - exact) / octaves(o.max_distance);
  return base + std::min(exact + static_cast<int64_t>(beyond), count - 1);
}

}  // namespace

Tensor SinusoidalPositions::operator()(const Tensor& x, int64_t first) const {
  check_input_and_position("SinusoidalPositions", x, first);
  const int64_t width = x.size(-1);
  constexpr double log_10000 = 4 * std::numbers::ln10;
  const Tensor rates = exp(cast(arange(0, width, 2), DType::f64) * (-log_10000 / static_cast<double>(width)));
  const Tensor angles = unsqueeze(arange(first, first + x.size(-2)), 1) * rates;  // [time, width / 2]
  const Tensor interleaved = flatten(stack({sin(angles), cos(angles)}, 2), 1);
  return x + cast(slice(interleaved, 1, 0, width), x.dtype());  // an odd width has no last cosine
}

LearnedPositions::LearnedPositions(const Scope& scope, int64_t count, int64_t width, const LearnedOptions& options)
    : weight(scope.parameter("weight", {count, width}, options.init, Role::positions)) {}

Tensor LearnedPositions::operator()(const Tensor& x, int64_t first) const {
  check_input_and_position("LearnedPositions", x, first);
  const int64_t end = first + x.size(-2);
  if (end > weight.size(0)) {
    throw Error("LearnedPositions: {} positions are more than the {} that it has", end, weight.size(0));
  }
  return x + slice(weight, 0, first, end);
}

RelativePositions::RelativePositions(const Scope& scope, int64_t heads, const RelativeOptions& options)
    : options(options) {
  if (options.buckets < 4 || options.max_distance <= options.buckets / (options.causal ? 2 : 4)) {
    throw Error("RelativePositions: {} buckets do not suit a greatest distance of {}", options.buckets,
                options.max_distance);
  }
  weight = scope.parameter("weight", {options.buckets, heads}, init::normal(0, 1), Role::positions);
}

Tensor RelativePositions::operator()(int64_t time, int64_t first) const {
  if (time < 0 || first < 0) throw Error("RelativePositions: there are no {} positions from {}", time, first);
  const int64_t keys = first + time;
  // The bucket of every offset from a query to a key.
  std::vector<int64_t> buckets;
  for (int64_t offset = 1 - keys; offset < time; ++offset) buckets.push_back(bucket_of(offset, options));
  // Each pair's place in that list: [time, keys].
  const Tensor places = arange(keys) - unsqueeze(arange(first, keys), 1) + (keys - 1);
  const Tensor by_offset = transpose(embedding(tensor(buckets), weight), 0, 1);  // [heads, offsets]
  return reshape(index_select(by_offset, 1, flatten(places)), {weight.size(1), time, keys});
}

}  // namespace reel::nn
