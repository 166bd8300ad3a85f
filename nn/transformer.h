#pragma once

#include <reel/nn/multihead_attention.h>
#include <reel/nn/transformer_cache.h>
#include <reel/ops/attention.h>

#include <vector>

// The layers of Vaswani et al. 2017, under PyTorch's names. Inputs are [batch, time, width], or as `Masking` says.
namespace reel::nn {

enum class Activation { relu, gelu, gelu_tanh, silu };

Tensor activate(const Tensor& x, Activation activation);

struct TransformerOptions {
  int64_t feed_forward = 0;                      ///< its hidden size; by default 4 x the width
  double dropout = 0.1;                          ///< of each sublayer's output
  std::optional<double> attention_dropout{};     ///< of the attention weights; by default `dropout`
  std::optional<double> feed_forward_dropout{};  ///< of the feed-forward hidden units; by default `dropout`
  Activation activation = Activation::relu;
  bool gated = false;  ///< the hidden units are multiplied by a second map, linear3 (Shazeer 2020)

  /// Normalises each sublayer's input, and not the residual sum (Xiong et al. 2020). A stack then ends with a norm.
  bool norm_first = false;
  bool rms_norm = false;  ///< in place of layer normalisation
  double eps = 1e-5;
  bool bias = true;       ///< in every linear map and norm
  int64_t head_size = 0;  ///< these three are as in `MultiheadOptions`
  std::optional<double> scale{};
  Initializer init{};
  bool shared = false;  ///< all the layers of a stack share one set of weights (Lan et al. 2020)
};

namespace detail {

/// A residual connection with its norm and its dropout.
struct Residual {
  Residual(const Scope& scope, int64_t width, const TransformerOptions& options);
  Tensor operator()(const Tensor& x, const std::function<Tensor(const Tensor&)>& sublayer) const;

  std::function<Tensor(const Tensor&)> norm;
  bool norm_first;
  double dropout_rate;
};

struct FeedForward {
  FeedForward(const Scope& scope, int64_t width, const TransformerOptions& options);
  Tensor operator()(const Tensor& x) const;

  Linear linear1, linear2;
  std::optional<Linear> linear3;
  Activation activation;
  double dropout_rate;
};

}  // namespace detail

class TransformerEncoderLayer {
 public:
  TransformerEncoderLayer(const Scope& scope, int64_t width, int64_t heads, const TransformerOptions& options = {});

  /// x [batch, time, width] -> the same. A `cache` holds the earlier positions, and gains those of `x`.
  Tensor operator()(const Tensor& x, const Masking& masking = {}, KeyValues* cache = nullptr) const;

  MultiheadAttention self_attn;

 private:
  detail::FeedForward feed_forward_;
  detail::Residual self_attention_block_;
  detail::Residual feed_forward_block_;
};

/// Its self-attention is always causal.
class TransformerDecoderLayer {
 public:
  TransformerDecoderLayer(const Scope& scope, int64_t width, int64_t heads, const TransformerOptions& options = {});

  /// x [batch, time, width] -> the same. `memory` is from `multihead_attn.remember`. It may have fewer rows than `x`:
  /// with 12 and 3, each 4 adjacent rows of `x` share a row of memory, as the beams of a sentence do. `weights`
  /// receives the cross-attention weights, averaged over the heads: [batch, time, positions].
  Tensor operator()(const Tensor& x, const KeyValues& memory, Masking masking = {}, KeyValues* cache = nullptr,
                    Tensor* weights = nullptr) const;

  MultiheadAttention self_attn, multihead_attn;

 private:
  detail::FeedForward feed_forward_;
  detail::Residual self_attention_block_;
  detail::Residual cross_attention_block_;
  detail::Residual feed_forward_block_;
};

/// With a causal mask and a cache, it is the body of a language model. Both stacks do no work on padding, and give
/// zeros there.
class TransformerEncoder {
 public:
  TransformerEncoder(const Scope& scope, int64_t width, int64_t heads, int64_t layers,
                     const TransformerOptions& options = {});
  Tensor operator()(const Tensor& x, const Masking& masking = {}, TransformerCache* cache = nullptr) const;

  std::vector<TransformerEncoderLayer> layers;

 private:
  std::function<Tensor(const Tensor&)> norm_;
};

class TransformerDecoder {
 public:
  TransformerDecoder(const Scope& scope, int64_t width, int64_t heads, int64_t layers,
                     const TransformerOptions& options = {});

  /// memory [batch, positions, width]; memory_lengths [batch], or undefined for whole rows
  Tensor operator()(const Tensor& x, const Tensor& memory, const Tensor& memory_lengths = {},
                    const Masking& masking = {}) const;

  /// Incremental decoding: `remember` makes a cache, and each `step` takes the next positions, x [batch, time, width].
  /// `weights` receives the cross-attention weights of the cache's `aligning_layer`.
  TransformerCache remember(const Tensor& memory, const Tensor& memory_lengths = {}) const;
  Tensor step(const Tensor& x, TransformerCache& cache, const Masking& masking = {}, Tensor* weights = nullptr) const;

  std::vector<TransformerDecoderLayer> layers;

 private:
  std::function<Tensor(const Tensor&)> norm_;
};

}  // namespace reel::nn
