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

/// Which positions each query may attend to.
struct Masking {
  /// [batch]. In an input [batch, time, width], the positions past each length are padding, and are not attended to. An
  /// input [tokens, width] is packed: its sequences lie end to end, so no work is spent on padding.
  Tensor lengths{};
  bool causal = false;  ///< no position looks ahead
  Tensor mask{};        ///< boolean, broadcast to [batch, heads, queries, positions]; true where a query may look
  Tensor bias{};        ///< added to the scores, and broadcast as the mask is
};

/// States after their projection to keys and values.
struct KeyValues {
  Tensor keys{};    ///< [batch, positions, heads * head size], or [tokens, heads * head size] if the states were packed
  Tensor values{};  ///< the same shape
  Tensor lengths{};  ///< as in `Masking`
};

/// Vaswani et al. 2017, section 3.2.2.
class MultiheadAttention {
 public:
  MultiheadAttention(const Scope& scope, int64_t width, int64_t heads, const MultiheadOptions& options = {});

  /// Self-attention: x [batch, time, width] -> the same. A `cache` holds the earlier positions, and gains those of `x`.
  Tensor operator()(const Tensor& x, const Masking& masking = {}, KeyValues* cache = nullptr) const;

  /// Cross-attention, in two calls, since many steps may read one memory. `remember` projects the states
  /// [batch, positions, width], and `attend` takes x [batch, time, width] -> the same.
  KeyValues remember(const Tensor& states, const Tensor& lengths = {}) const;
  Tensor attend(const Tensor& x, const KeyValues& memory, const Masking& masking = {}) const;

  /// The attention weights of `attend`, before dropout: [batch, heads, queries, positions].
  Tensor weights(const Tensor& x, const KeyValues& memory, const Masking& masking = {}) const;

  Tensor in_proj_weight;  ///< [3 * heads * head size, width]: for the queries, the keys, then the values
  Tensor in_proj_bias;
  Linear out_proj;

 private:
  enum class Projection { queries, keys, values };  // in the order of `in_proj_weight`

  Tensor project(const Tensor& x, Projection projection) const;
  Tensor by_head(const Tensor& x) const;
  Tensor mix(const Tensor& x, const KeyValues& memory, const Tensor& values, const Masking& masking) const;

  int64_t heads_;
  double dropout_;
  std::optional<double> scale_;
};

}  // namespace reel::nn
