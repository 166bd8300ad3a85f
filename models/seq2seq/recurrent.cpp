#include <reel/models/seq2seq/internal/fields.h>
#include <reel/models/seq2seq/internal/recurrent_decoders.h>
#include <reel/models/seq2seq/names.h>
#include <reel/reel.h>

#include <algorithm>
#include <numeric>

namespace reel::seq2seq {
namespace {

void each_field(RecurrentConfig& c, auto& field) {
  using enum Decoder;
  field("hidden", c.hidden);
  field("layers", c.layers);
  field("embedding", c.embedding);
  field("bidirectional", c.bidirectional);
  field("start_from_encoder", c.start_from_encoder);
  field("decoder", c.decoder, {{"plain", plain}, {"input_feeding", input_feeding}, {"bahdanau", bahdanau}});
  field("attention", c.attention, attention_names());
  field("window", c.window);
  field("dropout", c.dropout);
}

RecurrentConfig checked(const RecurrentConfig& c) {
  if (std::min({c.source_vocab, c.target_vocab, c.hidden, c.layers}) < 1 || c.embedding < 0) {
    throw Error("seq2seq: sizes must be positive, not vocabularies {} and {}, hidden {}, layers {} and embedding {}",
                c.source_vocab, c.target_vocab, c.hidden, c.layers, c.embedding);
  }
  if (c.bidirectional && c.hidden % 2 != 0) {
    throw Error("seq2seq: the encoder's two directions share the hidden size, so it must be even, not {}", c.hidden);
  }
  if (c.window != 0 && !c.attention) throw Error("seq2seq: a window of {} needs attention", c.window);
  return c;
}

std::vector<nn::Linear> make_output(const Scope& scope, const RecurrentConfig& c, const Tensor& table) {
  if (c.embedding == 0) return {nn::Linear(scope, c.hidden, c.target_vocab, {.tied_weight = table})};
  return {nn::Linear(scope / "0", c.hidden, c.embedding), nn::Linear(scope / "1", c.embedding, c.target_vocab)};
}

/// The rows, longest first.
Tensor order_by_length(const Tensor& row_lengths) {
  const std::vector<int64_t> lengths = row_lengths.to_vector<int64_t>();
  std::vector<int64_t> order(lengths.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return lengths[a] > lengths[b]; });
  return tensor(order);
}

Sequences reordered(const Sequences& batch, const Tensor& order) {
  return {index_select(batch.ids, 0, order), index_select(batch.lengths, 0, order)};
}

/// Of targets with the longest first. Each has a step for every token but its last.
detail::Steps steps_of(const Sequences& target) {
  const std::vector<int64_t> lengths = target.lengths.to_vector<int64_t>();
  std::vector<int64_t> sizes;
  std::vector<int64_t> positions;
  for (int64_t t = 0; t + 1 < lengths[0]; ++t) {
    sizes.push_back(std::ranges::count_if(lengths, [&](int64_t length) { return t + 1 < length; }));
    for (int64_t row = 0; row < sizes.back(); ++row) positions.push_back(row * target.ids.size(1) + t);
  }
  return {{target.ids, target.lengths - 1}, sizes, tensor(positions)};
}

}  // namespace

Family recurrent_family() {
  const auto make = [](const Scope& scope, const Settings& settings) -> std::unique_ptr<Model> {
    RecurrentConfig config{settings.size("source_vocab"), settings.size("target_vocab")};
    const FieldReader reader{settings};
    each_field(config, reader);
    return std::make_unique<Recurrent>(scope, config);
  };
  return {"recurrent", make, {.lr = 3e-3, .fine_tuning_lr = 1e-3, .warmup_steps = 200}};
}

Config to_config(const RecurrentConfig& config) {
  RecurrentConfig fields = config;
  FieldWriter writer;
  each_field(fields, writer);
  return {recurrent_family(), writer.settings};
}

RecurrentConfig luong_preset(int64_t hidden) { return {.hidden = hidden}; }

RecurrentConfig dot_preset(int64_t hidden) {
  return {.hidden = hidden,
          .layers = 2,
          .embedding = (hidden + 1) / 2,
          .bidirectional = false,
          .start_from_encoder = false,
          .decoder = Decoder::plain,
          .attention = nn::Score::dot};
}

RecurrentConfig bahdanau_preset(int64_t hidden) {
  return {.hidden = hidden, .decoder = Decoder::bahdanau, .attention = nn::Score::concat};
}

Recurrent::Input::Input(const Scope& scope, const std::string& side, int64_t vocab, const RecurrentConfig& c)
    : table(scope / (side + "_emb"), vocab, c.embedding > 0 ? c.embedding : c.hidden,
            {.init = init::normal(0, c.embedding > 0 ? 1 : 0.1)}),
      dropout_rate(c.dropout) {
  if (c.embedding > 0) projection.emplace(scope / (side + "_proj"), c.embedding, c.hidden);
}

Tensor Recurrent::Input::operator()(const Tensor& ids) const {
  const Tensor x = dropout(table(ids), dropout_rate);
  return projection ? (*projection)(x) : x;
}

Recurrent::Recurrent(const Scope& scope, const RecurrentConfig& c)
    : config_(checked(c)),
      source_(scope, "src", c.source_vocab, c),
      target_(scope, "tgt", c.target_vocab, c),
      encoder_(scope / "encoder", c.hidden, c.bidirectional ? c.hidden / 2 : c.hidden,
               {.layers = c.layers, .dropout = c.dropout, .bidirectional = c.bidirectional}) {
  std::unique_ptr<detail::RecurrentDecoder> decoder = detail::make_decoder(scope, c);
  out_ = make_output(scope / "out", c, target_.table.weight);
  if (c.attention) {
    decoder->attention.emplace(scope, c.hidden, c.hidden, nn::AttentionLayerOptions{*c.attention, c.window});
  }
  decoder_ = std::move(decoder);
}

Recurrent::State Recurrent::encode(const Sequences& source) const {
  const auto [states, last] = encoder_(source_(source.ids), source.lengths);
  const std::optional<nn::Attention>& attention = decoder_->attention;
  const Tensor zero = zeros({states.size(0), config_.hidden}, states.type());
  State state{attention ? attention->remember(states, source.lengths) : nn::Memory(),
              std::vector(config_.layers, LSTMState{zero, zero}), zero};
  if (attention && !config_.start_from_encoder) return state;

  // Each layer of the decoder starts from the last states of that layer's directions, side by side.
  const std::vector<Tensor> h = chunk(last.h, config_.layers);
  const std::vector<Tensor> c = chunk(last.c, config_.layers);
  for (int64_t i = 0; i < config_.layers; ++i) state.layers[i] = {cat(unbind(h[i]), 1), cat(unbind(c[i]), 1)};
  return state;
}

/// What the last layer reads.
Tensor Recurrent::features(const Tensor& states) const { return out_.size() == 1 ? states : out_.front()(states); }

Readout Recurrent::readout(const Sequences& source, const Sequences& target) const {
  check_pairs(source, target);
  const Tensor order = order_by_length(target.lengths);
  const detail::Steps steps = steps_of(reordered(target, order));
  const Tensor states = decoder_->run(encode(reordered(source, order)), steps, std::cref(target_));
  const Tensor next_tokens = index_select(flatten(steps.inputs.ids), 0, steps.positions + 1);
  return {features(states), next_tokens, out_.back().weight, out_.back().bias};
}

int64_t Recurrent::search_memory(const SearchSize& size) const {
  const int64_t encoder = 8 * size.positions * config_.hidden;
  const int64_t concat_scores = config_.attention == nn::Score::concat ? 2 * size.positions * config_.hidden : 0;
  return encoder + size.rows * (size.vocab + size.length * size.positions + concat_scores);
}

search::Prediction Recurrent::step(State& state, const Tensor& tokens) const {
  const Tensor weights = decoder_->advance(state, target_(tokens));
  return {.log_probs = out_.back()(features(state.attentional)), .attention = weights, .logits = true};
}

Recurrent::State Recurrent::reorder(const State& state, const search::Selection& selection) {
  return detail::transformed(
      state,
      [&](const Tensor& x) { return selection.sentences.defined() ? index_select(x, 0, selection.sentences) : x; },
      [&](const Tensor& x) { return index_select(x, 0, selection.rows); });
}

}  // namespace reel::seq2seq
