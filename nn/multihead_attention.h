#pragma once

#include <reel/nn/linear.h>

#include <optional>

namespace reel::nn {

struct MultiheadOptions {
  double dropout = 0;  ///< of the weights
  bool bias = true;
  int64_t head_size = 0;          ///< by default the heads share the width
  std::optional<double> scale{};  ///< of the scores; by default 1 / sqrt(head size)
  Initializer init{};             ///< of the matrices; by default Xavier's uniform
};

/// Where the positions of an input may look.
struct Masking {
  /// [batch]. In an input [batch, time, width], what follows each length is padding, which nothing looks at. In an
  /// input [tokens, width], the sequences lie end to end, and no work is lost on padding.
  Tensor lengths{};
  bool causal = false;  ///< no position looks ahead
  Tensor mask{};        ///< boolean, broadcast to [batch, heads, queries, positions]; true where a query may look
  Tensor bias{};        ///< added to the scores, and broadcast as the mask is
};

/// States as attention reads them.
struct KeyValues {
  Tensor keys{}, values{};  ///< shaped as the states were, with heads * head size for their width
  Tensor lengths{};         ///< as in `Masking`
};

/// Vaswani et al. 2017, section 3.2.2.
class MultiheadAttention {
 public:
  MultiheadAttention(const Scope& scope, int64_t width, int64_t heads, const MultiheadOptions& options = {});

  /// Self-attention: x [batch, time, width] -> the same. A `cache` holds the earlier positions, and gains those of `x`.
  Tensor operator()(const Tensor& x, const Masking& masking = {}, KeyValues* cache = nullptr) const;

  /// Attention to other states, in two parts, since many steps may read one memory.
  KeyValues remember(const Tensor& states, const Tensor& lengths = {}) const;
  Tensor attend(const Tensor& x, const KeyValues& memory, const Masking& masking = {}) const;

  /// Where `attend` looks, before dropout: [batch, heads, queries, positions].
  Tensor weights(const Tensor& x, const KeyValues& memory, const Masking& masking = {}) const;

  Tensor in_proj_weight;  ///< [3 * heads * head size, width]: for the queries, the keys, then the values
  Tensor in_proj_bias;
  Linear out_proj;

 private:
  Tensor project(const Tensor& x, int64_t third) const;
  Tensor by_head(const Tensor& x) const;
  Tensor mix(const Tensor& x, const KeyValues& memory, const Tensor& values, const Masking& masking) const;

  int64_t heads_;
  double dropout_;
  std::optional<double> scale_;
};

}  // namespace reel::nn
