#include <reel/core/cpu/product.h>
#include <reel/core/creation.h>
#include <reel/core/internal/work.h>
#include <reel/ops/cpu/attention_step.h>

#include <bit>
#include <cmath>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/attention_step.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/ops/cpu/simd/rows.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// A tensor [batch, heads, rows, size] of f32, whose rows are contiguous.
struct HeadRows {
  explicit HeadRows(const Tensor& x)
      : data(x.data<float>()), example(x.strides()[0]), head(x.strides()[1]), row(x.strides()[2]), size(x.size(3)) {}

  const float* at(int64_t b, int64_t h, int64_t r) const { return data + b * example + h * head + r * row; }

  const float* data;
  int64_t example, head, row;  ///< the strides
  int64_t size;
};

/// Brings the next block of positions into the cache while one is worked on. It goes in the order of the memory, a
/// little for each query, so that the memory is never idle.
class ReadAhead {
 public:
  ReadAhead(const HeadRows& x, int64_t heads, int64_t queries_of_a_head, int64_t block)
      : x_(x), heads_(heads), block_(block), pieces_at_once_((block + queries_of_a_head - 1) / queries_of_a_head) {}

  HWY_INLINE void follow(int64_t example, int64_t position) {
    row_ = x_.at(example, 0, position + block_);
    head_ = 0;
    positions_left_ = block_;
  }

  HWY_INLINE void fetch_some() {
    constexpr int64_t line = 16;
    for (int64_t piece = 0; piece < pieces_at_once_ && positions_left_ > 0; ++piece) {
      for (int64_t i = 0; i < x_.size; i += line) __builtin_prefetch(row_ + head_ * x_.head + i, 0, 2);
      if (++head_ < heads_) continue;
      head_ = 0;
      row_ += x_.row;
      --positions_left_;
    }
  }

 private:
  HeadRows x_;
  int64_t heads_, block_;
  int64_t pieces_at_once_;  // each is one head at one position
  const float* row_ = nullptr;
  int64_t head_ = 0;
  int64_t positions_left_ = 0;
};

/// Attends to one stretch of the positions of one example. Each query's result is its weighted sum of the values, then
/// what was subtracted from its scores, and then the sum of its weights.
class Stretch {
 public:
  static constexpr int64_t n = lanes<float>;
  static constexpr int64_t longest = 512;
  static constexpr int64_t values_at_once = 8;  // positions

  Stretch(const AttentionInputs& x, double scale)
      : query_(x.query),
        keys_(x.keys),
        values_(x.values),
        heads_(x.query.size(1)),
        rows_(x.query.size(2)),
        scale_(scale) {}

  int64_t result_size() const { return values_.size + 2; }

  /// `weights` is room for [heads * rows, longest].
  void attend(int64_t example, int64_t first, int64_t count, float* weights, float* results) const {
    ReadAhead next_keys(keys_, heads_, rows_, n);
    for (auto block : Blocks<float>(count)) {
      next_keys.follow(example, first + block.at);
      for (int64_t head = 0; head < heads_; ++head) {
        score(example, head, first + block.at, block.count, weights + block.at, next_keys);
      }
    }
    for (int64_t i = 0; i < heads_ * rows_; ++i) {
      float* row = weights + i * longest;
      float* result = results + i * result_size();
      const float shift = shift_of(row, count);
      std::fill_n(result, values_.size, 0);
      result[values_.size] = shift;
      result[values_.size + 1] = static_cast<float>(sum_over<float>(count, [=](Block<float> block) {
        const Vec<float> weight = shifted_exp(block, row, shift);
        block.store(row, weight);
        return weight;
      }));
    }
    ReadAhead next_values(values_, heads_, rows_, values_at_once);
    for (int64_t at = 0; at < count; at += values_at_once) {
      next_values.follow(example, first + at);
      for (int64_t head = 0; head < heads_; ++head) {
        add_values(example, head, first + at, std::min(values_at_once, count - at), weights + at, results, next_values);
      }
    }
  }

 private:
  /// Of up to a vector of positions. Lanes past `count` repeat the last.
  HWY_INLINE void score(int64_t example, int64_t head, int64_t first, int64_t count, float* scores,
                        ReadAhead& next) const {
    const Tag<float> tag;
    const float* keys = keys_.at(example, head, first);
    for (int64_t r = 0; r < rows_; ++r) {
      next.fetch_some();
      const float* query = query_.at(example, head, r);
      Square<float> sums;
      sums.fill(splat<float>(0));
      for (int64_t i = 0; i < keys_.size; i += n) {
        const Vec<float> part = hn::LoadU(tag, query + i);
#pragma GCC unroll 16
        for (int64_t j = 0; j < n; ++j) {
          sums[j] = hn::MulAdd(part, hn::LoadU(tag, keys + std::min(j, count - 1) * keys_.row + i), sums[j]);
        }
      }
      Vec<float> total = splat<float>(0);
#pragma GCC unroll 16
      for (const Vec<float> v : transposed<float>(sums)) total = total + v;
      hn::StoreU(total * splat<float>(scale_), tag, scores + (head * rows_ + r) * longest);
    }
  }

  HWY_INLINE void add_values(int64_t example, int64_t head, int64_t first, int64_t count, const float* weights,
                             float* results, ReadAhead& next) const {
    constexpr int64_t wide = 4;
    const float* values = values_.at(example, head, first);
    for (int64_t i = head * rows_; i < (head + 1) * rows_; ++i) {
      next.fetch_some();
      float* sums = results + i * result_size();
      int64_t at = 0;
      for (; at + wide * n <= values_.size; at += wide * n) {
        add_weighted<wide>(values + at, count, weights + i * longest, sums + at);
      }
      for (; at < values_.size; at += n) add_weighted<1>(values + at, count, weights + i * longest, sums + at);
    }
  }

  template <int64_t Vectors>
  HWY_INLINE void add_weighted(const float* values, int64_t count, const float* weights, float* out) const {
    const Tag<float> tag;
    std::array<Vec<float>, Vectors> sums;
    sums.fill(splat<float>(0));
    for (int64_t j = 0; j < count; ++j) {
      const Vec<float> weight = hn::Set(tag, weights[j]);
#pragma GCC unroll 4
      for (int64_t v = 0; v < Vectors; ++v) {
        sums[v] = hn::MulAdd(weight, hn::LoadU(tag, values + j * values_.row + v * n), sums[v]);
      }
    }
#pragma GCC unroll 4
    for (int64_t v = 0; v < Vectors; ++v) hn::StoreU(sums[v] + hn::LoadU(tag, out + v * n), tag, out + v * n);
  }

  HeadRows query_, keys_, values_;
  int64_t heads_, rows_;
  double scale_;
};

/// One query's context, from its results for each stretch, which are `stride` apart.
void join_stretches(const float* results, int64_t stretches, int64_t stride, int64_t size, float* context) {
  float greatest = -infinity<float>;
  for (int64_t s = 0; s < stretches; ++s) {
    const float* result = results + s * stride;
    if (result[size + 1] != 0) greatest = std::max(greatest, result[size]);
  }
  std::fill_n(context, size, 0);
  float total = 0;
  for (int64_t s = 0; s < stretches; ++s) {
    const float* result = results + s * stride;
    if (result[size + 1] == 0) continue;  // all its scores were -inf
    const float share = std::exp(result[size] - greatest);
    total += share * result[size + 1];
    for (int64_t i = 0; i < size; ++i) context[i] += share * result[i];
  }
  const auto factor = static_cast<float>(1 / nonzero(total));
  for (int64_t i = 0; i < size; ++i) context[i] *= factor;
}

void attend_by_stretches(const AttentionInputs& x, double scale, const Tensor& context) {
  constexpr int64_t shortest = 32;  // positions
  const int64_t batch = x.query.size(0);
  const int64_t rows = x.query.size(2);
  const int64_t queries = x.query.size(1) * rows;
  const int64_t positions = x.keys.size(2);
  const Stretch stretch(x, scale);

  // The cuts depend on the length alone, so that neither the batch nor the threads change a result. Their count is a
  // power of 2, which threads share evenly.
  const int64_t least = std::max<int64_t>((positions + Stretch::longest - 1) / Stretch::longest,
                                          std::min<int64_t>(positions / shortest, 2));
  const auto stretches = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(least)));
  const int64_t stride = queries * stretch.result_size();
  const Tensor room = empty({batch * stretches, stride});
  float* results = writable<float>(room);
  const int64_t multiply_adds = positions * queries * (x.keys.size(3) + x.values.size(3));
  detail::work.flops += 2 * batch * multiply_adds;
  parallel_for(batch * stretches, multiply_adds / stretches / 4, [&](int64_t begin, int64_t end) {
    [[maybe_unused]] const WithoutSubnormals mode;
    const Tensor weights = empty({queries, Stretch::longest});
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = positions * (i % stretches) / stretches;
      const int64_t count = positions * (i % stretches + 1) / stretches - first;
      stretch.attend(i / stretches, first, count, writable<float>(weights), results + i * stride);
    }
  });
  float* out = writable<float>(context);
  const Shape& strides = context.strides();
  parallel_for(batch, stretches * stride, [&](int64_t begin, int64_t end) {
    for (int64_t b = begin; b < end; ++b) {
      for (int64_t i = 0; i < queries; ++i) {
        float* row = out + b * strides[0] + i / rows * strides[1] + i % rows * strides[2];
        join_stretches(results + b * stretches * stride + i * stretch.result_size(), stretches, stride,
                       x.values.size(3), row);
      }
    }
  });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

bool suits_attention_step(const AttentionInputs& x, const AttentionPlan& plan) {
  constexpr int64_t most_rows = 8;
  constexpr int64_t widest_vector = 16;
  const auto has_whole_vectors = [](const Tensor& t) { return t.strides()[3] == 1 && t.size(3) % widest_vector == 0; };
  if (x.query.dim() != 4 || plan.weights.size() != 4 || x.query.dtype() != DType::f32) return false;
  const bool sees_all = !x.mask.defined() && !x.bias.defined() && (!plan.causal || x.query.size(2) == 1);
  return sees_all && plan.dropout == 0 && x.query.size(2) <= most_rows && has_whole_vectors(x.query) &&
         has_whole_vectors(x.keys) && has_whole_vectors(x.values);
}

HWY_EXPORT(attend_by_stretches);
void attention_step(const AttentionInputs& x, double scale, const Tensor& context) {
  REEL_DISPATCH(attend_by_stretches)(x, scale, context);
}

}  // namespace reel::kernels
#endif
