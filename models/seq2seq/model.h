#pragma once

#include <reel/models/search/decoding.h>
#include <reel/nn/linear.h>
#include <reel/nn/transformer_cache.h>
#include <reel/optim/batching.h>

// What `Trainer` and `Translator` know of a model. docs/adding-a-model.md shows how to write one. Derive from:
//
//     SimpleModel    to write one function, from a source and a target to logits
//     CachedModel    for an encoder-decoder with a cache of keys and values
//     LanguageModel  for a decoder alone
//     Model          for any other state, such as an LSTM's
namespace reel::seq2seq {

using optim::Sequences;

/// The most tokens that a model reads or writes at once, unless its `Limits` say otherwise.
inline constexpr int64_t max_tokens = 512;

struct Limits {
  /// The most ids of a source, and of a target, special ones included. A `LanguageModel` has so many for both together.
  int64_t positions = max_tokens + 1;

  int64_t vocab = INT64_MAX;  ///< the ids that it can read, if a tokenizer may have more
};

/// A search for one source.
struct SearchSize {
  int64_t positions;  ///< of the source
  int64_t length;     ///< of an output, at most
  int64_t rows;       ///< outputs at a time
  int64_t vocab;
};

/// The result of a forward pass that stops before the output layer. The loss applies that layer a block of rows at a
/// time, so the logits are never all in memory.
struct Readout {
  Tensor states;       ///< [..., width]. If `weight` is left out, these are the logits
  Tensor next_tokens;  ///< [...]: what each state is to predict, or the index that a loss ignores
  Tensor weight{};     ///< [vocab, width], of the output layer
  Tensor bias{};       ///< [vocab], if there is one
  Tensor penalty{};    ///< a scalar to add to the loss, if the model has one, as a mixture of experts does
};

class Model {
 public:
  virtual ~Model() = default;

  /// Reads the pairs, to predict each target token from those before it. A target's first token only starts the
  /// decoder.
  virtual Readout readout(const Sequences& source, const Sequences& target) const = 0;

  /// The mean cross-entropy of the readout, plus its penalty.
  Tensor loss(const Sequences& source, const Sequences& target, double label_smoothing = 0) const;

  /// The `consistency_loss` of two readouts, plus the mean of their penalties.
  Tensor loss_of_two_passes(const Sequences& source, const Sequences& target, double alpha,
                            double label_smoothing = 0) const;

  /// Begins a search. For a model with the three calls of decoding.h, this is `return {*this, source};`.
  virtual search::Decoder start(const Sequences& source) const = 0;

  virtual Limits limits() const { return {}; }

  /// About how many numbers such a search holds. Batches are cut so that they fit a bounded memory.
  virtual int64_t search_memory(const SearchSize& size) const;

 protected:
  Model() = default;
  Model(const Model&) = default;
  Model& operator=(const Model&) = default;

  /// Throws unless these are fit arguments for `readout`.
  static void check_pairs(const Sequences& source, const Sequences& target);

  /// What the decoder reads: each target without its last token.
  static Sequences inputs_of(const Sequences& target);

  /// What it is to predict there, with the index that a loss ignores at the padding: [batch, time - 1].
  static Tensor next_tokens_of(const Sequences& target);
};

/// A search runs it again on the whole output for each token, so its time grows with the square of the length.
class SimpleModel : public Model {
 public:
  struct Output {
    Output(Tensor logits, Tensor attention = {}) : logits(std::move(logits)), attention(std::move(attention)) {}

    Tensor logits;     ///< [batch, time, target vocab], of the token after each input
    Tensor attention;  ///< [batch, time, source positions], if it has any
  };

  /// `inputs` are the targets so far, from the start token on. No position may look at a later one.
  virtual Output forward(const Sequences& source, const Sequences& inputs) const = 0;

  Readout readout(const Sequences& source, const Sequences& target) const override;
  search::Decoder start(const Sequences& source) const override;
};

/// One `decode` serves training, where it gets whole targets, and search, where it gets a token at a time.
class CachedModel : public Model {
 public:
  /// A cache that holds the sources, and no position of a target.
  virtual nn::TransformerCache encode(const Sequences& source) const = 0;

  /// The next positions, ids [rows, time] -> the states that the head reads, [rows, time, width]. It adds them to the
  /// cache. Unless `attention` is null, it may set that to [rows, time, source positions].
  virtual Tensor decode(const Tensor& ids, nn::TransformerCache& cache, Tensor* attention) const = 0;

  /// From states to logits.
  virtual const nn::Linear& head() const = 0;

  /// The numbers that its cache holds for one token, over all the layers.
  virtual int64_t cache_width() const;

  /// Of the token after each input: inputs [batch, time] -> [batch, time, vocab]
  Tensor logits(const Sequences& source, const Tensor& inputs) const;

  Readout readout(const Sequences& source, const Sequences& target) const override;
  search::Decoder start(const Sequences& source) const override { return {*this, source}; }
  int64_t search_memory(const SearchSize& size) const override;

  search::Prediction step(nn::TransformerCache& cache, const Tensor& tokens, bool wants_attention = false) const;
  static nn::TransformerCache reorder(nn::TransformerCache cache, const search::Selection& selection);
};

/// A decoder alone, whose target continues its source. The source is a prompt without its last token, which starts the
/// target. Its `decode` takes the cache's `next_positions` and `next_masking`, since prompts are padded on the left.
class LanguageModel : public CachedModel {
 public:
  nn::TransformerCache encode(const Sequences& source) const override;

  /// No token of the source is predicted.
  Readout readout(const Sequences& source, const Sequences& target) const override;
};

}  // namespace reel::seq2seq
