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

  /// Adds the next positions of each row. While no tape needs the earlier ones, it does so in place.
  void append(const KeyValues& more);
};

/// How projections are cut into heads.
struct Heads {
  int64_t count = 1;
  int64_t key_count = 0;          ///< of the keys and values, if they have fewer (Ainslie et al. 2023)
  double dropout = 0;             ///< of the weights
  std::optional<double> scale{};  ///< of the scores; by default 1 / sqrt(head size)
};

/// Multi-head attention without its linear maps, for a model that has those under names of its own.
/// queries [batch, time, heads * head size], or packed as `Masking` says -> the same
Tensor attend_by_head(const Tensor& queries, const KeyValues& memory, const Heads& heads, const Masking& masking = {});

/// The same for a decoder's cross-attention. The memory may have fewer rows than the queries: with 12 and 3, each 4
/// adjacent rows share a row of memory, as the beams of a sentence do. `weights` receives the attention weights,
/// averaged over the heads: [batch, time, positions].
Tensor attend_to_memory(const Tensor& queries, const KeyValues& memory, const Heads& heads, Tensor* weights = nullptr);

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
  friend class TransformerDecoderLayer;

  enum class Projection { queries, keys, values };  // in the order of `in_proj_weight`

  Tensor project(const Tensor& x, Projection projection) const;
  Tensor queries_of(const Tensor& x, const Tensor& lengths) const;

  Heads heads_;
};

}  // namespace reel::nn
