#include <reel/models/seq2seq/internal/fields.h>
#include <reel/models/seq2seq/names.h>
#include <reel/models/seq2seq/transformer.h>
#include <reel/reel.h>

#include <cmath>

namespace reel::seq2seq {
namespace {

void each_field(TransformerConfig& c, auto& field) {
  using enum nn::Activation;
  field("hidden", c.hidden);
  field("layers", c.layers);
  field("decoder_layers", c.decoder_layers);
  field("heads", c.heads);
  field("head_size", c.head_size);
  field("feed_forward", c.feed_forward);
  field("activation", c.activation, {{"relu", relu}, {"gelu", gelu}, {"gelu_tanh", gelu_tanh}, {"silu", silu}});
  field("gated", c.gated);
  field("dropout", c.dropout);
  field("inner_dropout", c.inner_dropout);
  field("positions", c.positions, position_names());
  field("max_positions", c.max_positions);
  field("buckets", c.buckets);
  field("max_distance", c.max_distance);
  field("norm_first", c.norm_first);
  field("eps", c.eps);
  field("rms_norm", c.rms_norm);
  field("bias", c.bias);
  field("final_dropout", c.final_dropout);
  field("scaled_scores", c.scaled_scores);
  field("scaled_embeddings", c.scaled_embeddings);
  field("shared_table", c.shared_table);
  field("tied_output", c.tied_output);
  field("scaled_output", c.scaled_output);
}

TransformerConfig checked(const TransformerConfig& c) {
  if (std::min({c.source_vocab, c.target_vocab, c.hidden}) < 1) {
    throw Error("seq2seq: sizes must be positive, not vocabularies {} and {}, and hidden {}", c.source_vocab,
                c.target_vocab, c.hidden);
  }
  if (c.shared_table && c.source_vocab != c.target_vocab) {
    throw Error("seq2seq: vocabularies of {} and {} cannot have a shared table; set shared_table to false",
                c.source_vocab, c.target_vocab);
  }
  return c;
}

Tensor make_table(const Scope& scope, int64_t vocab, const TransformerConfig& c) {
  return scope.parameter("weight", {vocab, c.hidden},
                         init::normal(0, c.scaled_embeddings ? 1 / std::sqrt(c.hidden) : 1), Role::table);
}

nn::TransformerOptions layer_options(const TransformerConfig& c) {
  return {.feed_forward = c.feed_forward,
          .dropout = c.dropout,
          .attention_dropout = c.inner_dropout,
          .feed_forward_dropout = c.inner_dropout,
          .activation = c.activation,
          .gated = c.gated,
          .norm_first = c.norm_first,
          .rms_norm = c.rms_norm,
          .eps = c.eps,
          .bias = c.bias,
          .head_size = c.head_size,
          .scale = c.scaled_scores ? std::nullopt : std::optional(1.0)};
}

Tensor bias_of(const std::optional<nn::RelativePositions>& distances, int64_t time, int64_t first = 0) {
  return distances ? (*distances)(time, first) : Tensor();
}

}  // namespace

Family transformer_family() {
  const auto make = [](const Scope& scope, const Settings& settings) -> std::unique_ptr<Model> {
    TransformerConfig config{settings.size("source_vocab"), settings.size("target_vocab")};
    const FieldReader reader{settings};
    each_field(config, reader);
    return std::make_unique<Transformer>(scope, config);
  };
  return {"transformer", make, {.dropout_settings = {"dropout", "inner_dropout"}, .weight_decay = 0.2}};
}

Config to_config(const TransformerConfig& config) {
  TransformerConfig fields = config;
  FieldWriter writer;
  each_field(fields, writer);
  return {transformer_family(), writer.settings};
}

Transformer::Transformer(const Scope& scope, const TransformerConfig& c)
    : config_(checked(c)),
      target_table_(make_table(scope / "emb", c.target_vocab, c)),
      source_table_(c.shared_table ? target_table_ : make_table(scope / "src_emb", c.source_vocab, c)),
      encoder_(scope / "body" / "encoder", c.hidden, c.heads, c.layers, layer_options(c)),
      decoder_(scope / "body" / "decoder", c.hidden, c.heads, c.decoder_layers == 0 ? c.layers : c.decoder_layers,
               layer_options(c)),
      out_(scope / "out", c.hidden, c.target_vocab,
           {.bias = c.bias, .tied_weight = c.tied_output ? target_table_ : Tensor()}) {
  if (c.positions == Positions::learned) {
    learned_.emplace(scope / "pos", c.max_positions, c.hidden, nn::LearnedOptions{init::normal(0, 1)});
  }
  if (c.positions != Positions::relative) return;
  source_distances_.emplace(scope / "src_distances", c.heads, nn::RelativeOptions{false, c.buckets, c.max_distance});
  target_distances_.emplace(scope / "tgt_distances", c.heads, nn::RelativeOptions{true, c.buckets, c.max_distance});
}

/// Vaswani et al. 2017, sections 3.4 and 3.5. ids [batch, time], from position `first` -> [batch, time, hidden]
Tensor Transformer::embed(const Tensor& ids, const Tensor& table, int64_t first) const {
  Tensor x = embedding(ids, table);
  if (config_.scaled_embeddings) x = x * std::sqrt(config_.hidden);
  if (learned_) x = (*learned_)(x, first);
  if (config_.positions == Positions::sinusoidal) x = nn::SinusoidalPositions()(x, first);
  return dropout(x, config_.dropout);
}

Tensor Transformer::memory_of(const Sequences& source) const {
  const Tensor states = encoder_(embed(source.ids, source_table_),
                                 {.lengths = source.lengths, .bias = bias_of(source_distances_, source.ids.size(1))});
  return dropout(states, config_.final_dropout ? config_.dropout : 0);
}

/// What the last layer reads.
Tensor Transformer::features(const Tensor& states) const {
  return dropout(config_.scaled_output ? states / std::sqrt(config_.hidden) : states,
                 config_.final_dropout ? config_.dropout : 0);
}

Readout Transformer::readout(const Sequences& source, const Sequences& target) const {
  check_pairs(source, target);
  const auto [inputs, lengths] = inputs_of(target);
  const Tensor states = decoder_(embed(inputs, target_table_), memory_of(source), source.lengths,
                                 {.lengths = lengths, .bias = bias_of(target_distances_, inputs.size(1))});
  return {features(states), next_tokens_of(target), out_.weight, out_.bias};
}

Limits Transformer::limits() const {
  return {learned_ ? std::min(config_.max_positions, Limits().positions) : Limits().positions};
}

int64_t Transformer::search_memory(const SearchSize& size) const {
  const TransformerConfig& c = config_;
  const int64_t width = c.head_size > 0 ? c.heads * c.head_size : c.hidden;
  const int64_t cache = 2 * width * std::ssize(decoder_.layers);  // for each token
  const int64_t encoder = size.positions * (cache + 8 * c.hidden + c.heads * size.positions);
  return encoder + size.rows * (size.vocab + size.length * (2 * cache + size.positions));  // a cache has room to double
}

Transformer::State Transformer::encode(const Sequences& source) const {
  return decoder_.remember(memory_of(source), source.lengths);
}

search::Prediction Transformer::step(State& state, const Tensor& tokens, bool wants_attention) const {
  const int64_t first = state.length();
  Tensor weights;
  const Tensor states =
      decoder_.step(embed(unsqueeze(tokens, 1), target_table_, first), state,
                    {.bias = bias_of(target_distances_, 1, first)}, wants_attention ? &weights : nullptr);
  if (wants_attention) weights = squeeze(weights, 1);
  return {.log_probs = out_(features(squeeze(states, 1))), .attention = weights, .logits = true};
}

Transformer::State Transformer::reorder(State state, const search::Selection& selection) {
  state.keep(selection.rows, selection.sentences);
  return state;
}

}  // namespace reel::seq2seq
