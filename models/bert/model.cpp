#include <reel/models/bert/model.h>
#include <reel/reel.h>

#include <algorithm>

namespace reel::bert {
namespace {

Initializer initial() { return init::normal(0, 0.02); }

int64_t embedding_size(const Config& c) { return c.embedding > 0 ? c.embedding : c.hidden; }

Config checked(const Config& c) {
  if (std::min({c.vocab, c.hidden, c.max_positions, c.segments}) < 1 ||
      std::min({c.embedding, c.classes, c.token_classes}) < 0) {
    throw Error(
        "bert: sizes must be positive, not vocab {}, hidden {}, positions {}, segments {}, embedding {} and classes {}",
        c.vocab, c.hidden, c.max_positions, c.segments, c.embedding, c.classes);
  }
  return c;
}

}  // namespace

Model::Model(const Scope& scope, const Config& c)
    : config_(checked(c)),
      words_(scope / "words", c.vocab, embedding_size(c), {initial()}),
      segments_(scope / "segments", c.segments, embedding_size(c), {initial()}),
      positions_(scope / "positions", c.max_positions, embedding_size(c), {initial()}),
      norm_(scope / "norm", embedding_size(c), {c.eps}),
      encoder_(scope / "encoder", c.hidden, c.heads, c.layers,
               {.feed_forward = c.feed_forward,
                .dropout = c.dropout,
                .attention_dropout = c.attention_dropout,
                .feed_forward_dropout = 0,
                .activation = c.activation,
                .eps = c.eps,
                .init = initial(),
                .shared = c.shared}) {
  const nn::LinearOptions usual{.init = initial()};
  const int64_t size = embedding_size(c);
  if (c.embedding > 0) widen_.emplace(scope / "widen", size, c.hidden, usual);
  if (c.sentence_order || c.classes > 0) pooler_.emplace(scope / "pooler", c.hidden, c.hidden, usual);
  if (c.sentence_order) order_.emplace(scope / "order", c.hidden, 2, usual);
  if (c.classes > 0) classifier_.emplace(scope / "classifier", c.hidden, c.classes, usual);
  if (c.token_classes > 0) tagger_.emplace(scope / "tagger", c.hidden, c.token_classes, usual);
  if (!c.masked_words) return;
  const Scope head = scope / "predictions";
  word_head_ = {
      {head / "dense", c.hidden, size, usual},
      {head / "norm", size, {c.eps}},
      {head / "decoder", size, c.vocab, {.tied_weight = c.tied_words ? words_.weight : Tensor(), .init = initial()}}};
}

/// x [batch, time, size] and its ids [batch, time] -> the same as x
Tensor Model::with_positions(const Tensor& x, const Tensor& ids) const {
  if (!config_.positions_after) return positions_(x);
  if (ids.size(1) > config_.max_length()) {
    throw Error("bert: {} positions are more than the {} that it has", ids.size(1), config_.max_length());
  }
  const Tensor is_word = ids != *config_.positions_after;
  return x + embedding(where(is_word, cumsum(is_word, 1), 0) + *config_.positions_after, positions_.weight);
}

Tensor Model::operator()(const Batch& batch) const {
  if (batch.ids.dim() != 2) throw Error("bert: ids must be [batch, time], not {}", batch.ids.shape());
  const Tensor segments = segments_(batch.segments.defined() ? batch.segments : zeros({}, DType::i64));
  const Tensor x = dropout(norm_(with_positions(words_(batch.ids) + segments, batch.ids)), config_.dropout);
  return encoder_(widen_ ? (*widen_)(x) : x, {batch.lengths});
}

const Model::WordHead& Model::word_head() const {
  if (!word_head_) throw Error("bert: the model was made without `masked_words`");
  return *word_head_;
}

Tensor Model::word_features(const Tensor& states) const {
  return word_head().norm(nn::activate(word_head().dense(states), config_.activation));
}

Tensor Model::word_logits(const Tensor& states) const { return word_head().decoder(word_features(states)); }

Tensor Model::word_loss(const Tensor& states, const Tensor& targets) const {
  if (unsqueeze(targets, -1).shape() != slice(states, -1, 0, 1).shape()) {
    throw Error("bert: targets {} do not fit states {}", targets.shape(), states.shape());
  }
  const Tensor counted = flatten(nonzero(flatten(targets) != CrossEntropyOptions().ignore_index));
  const Tensor features = word_features(index_select(reshape(states, {-1, states.size(-1)}), 0, counted));
  const nn::Linear& decoder = word_head().decoder;
  return linear_cross_entropy(features, decoder.weight, decoder.bias, index_select(flatten(targets), 0, counted));
}

Tensor Model::classify(const std::optional<nn::Linear>& head, const char* name, const Tensor& states) const {
  if (!head || !pooler_) throw Error("bert: the model was made without `{}`", name);
  return (*head)(dropout(tanh((*pooler_)(select(states, 1, 0))), config_.classifier_dropout));
}

Tensor Model::order_logits(const Tensor& states) const { return classify(order_, "sentence_order", states); }

Tensor Model::class_logits(const Tensor& states) const { return classify(classifier_, "classes", states); }

Tensor Model::token_logits(const Tensor& states) const {
  if (!tagger_) throw Error("bert: the model was made without `token_classes`");
  return (*tagger_)(dropout(states, config_.classifier_dropout));
}

Tensor sentence_vectors(const Tensor& states, const Tensor& lengths, Pooling pooling) {
  if (pooling == Pooling::first) return select(states, 1, 0);
  if (!lengths.defined()) return mean(states, 1);
  return sum(states * unsqueeze(length_mask(lengths, states.size(1)), 2), 1) / unsqueeze(maximum(lengths, 1), 1);
}

}  // namespace reel::bert
