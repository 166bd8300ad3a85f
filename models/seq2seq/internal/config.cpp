#include <reel/models/seq2seq/internal/config.h>
#include <reel/models/seq2seq/names.h>
#include <unistd.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace reel::seq2seq {
namespace {

using OrderedJson = nlohmann::ordered_json;

/// The least that training takes: the weight, its gradient, Adam's two moments, and copies of the best and the last.
constexpr double training_bytes_per_weight = 24;

const auto& names_for(const std::optional<nn::Score>&) { return attention_names(); }
const auto& names_for(Positions) { return position_names(); }

std::map<std::string, Decoder> names_for(Decoder) {
  return {{"plain", Decoder::plain}, {"input_feeding", Decoder::input_feeding}, {"bahdanau", Decoder::bahdanau}};
}

std::map<std::string, nn::Activation> names_for(nn::Activation) {
  using enum nn::Activation;
  return {{"relu", relu}, {"gelu", gelu}, {"gelu_tanh", gelu_tanh}, {"silu", silu}};
}

/// Calls `visit` with the name and the value of each field.
void each_field(RecurrentConfig& c, const auto& visit) {
  visit("hidden", c.hidden), visit("layers", c.layers), visit("embedding", c.embedding);
  visit("bidirectional", c.bidirectional), visit("start_from_encoder", c.start_from_encoder);
  visit("decoder", c.decoder), visit("attention", c.attention), visit("window", c.window), visit("dropout", c.dropout);
}

void each_field(TransformerConfig& c, const auto& visit) {
  visit("hidden", c.hidden), visit("layers", c.layers), visit("decoder_layers", c.decoder_layers);
  visit("heads", c.heads), visit("head_size", c.head_size);
  visit("feed_forward", c.feed_forward), visit("activation", c.activation), visit("gated", c.gated);
  visit("dropout", c.dropout), visit("inner_dropout", c.inner_dropout);
  visit("positions", c.positions), visit("max_positions", c.max_positions);
  visit("buckets", c.buckets), visit("max_distance", c.max_distance);
  visit("norm_first", c.norm_first), visit("eps", c.eps), visit("rms_norm", c.rms_norm), visit("bias", c.bias);
  visit("final_dropout", c.final_dropout), visit("scaled_scores", c.scaled_scores);
  visit("scaled_embeddings", c.scaled_embeddings);
  visit("shared_table", c.shared_table), visit("tied_output", c.tied_output), visit("scaled_output", c.scaled_output);
}

double real(int64_t size) { return static_cast<double>(size); }

double least_weights_of(const RecurrentConfig& c) {
  const double hidden = real(c.hidden), width = c.embedding > 0 ? real(c.embedding) : hidden;
  const double embeddings = (real(c.source_vocab) + real(c.target_vocab) + (c.embedding > 0 ? 3 * hidden : 0)) * width;
  const double lstm_layer = (14 * hidden + 16) * hidden;  // of the encoder and the decoder together
  return embeddings + real(c.layers) * lstm_layer + hidden * hidden;
}

double least_weights_of(const TransformerConfig& c) {
  const double hidden = real(c.hidden), attention = 4 * (c.head_size > 0 ? real(c.heads) * real(c.head_size) : hidden);
  const double feed_forward = (c.gated ? 3 : 2) * (c.feed_forward > 0 ? real(c.feed_forward) : 4 * hidden);
  const double decoder_layers = real(c.decoder_layers > 0 ? c.decoder_layers : c.layers);
  const double rows = real(c.target_vocab) * (c.tied_output ? 1 : 2) + (c.shared_table ? 0 : real(c.source_vocab)) +
                      (c.positions == Positions::learned ? real(c.max_positions) : 0);
  const double distances = c.positions == Positions::relative ? real(c.buckets) * real(c.heads) : 0;
  return distances + hidden * (rows + real(c.layers) * (attention + feed_forward) +
                               decoder_layers * (2 * attention + feed_forward));
}

/// In numbers, for one source and its rows.
int64_t decoding_state_of(const RecurrentConfig& c, int64_t positions, int64_t length, int64_t rows) {
  const int64_t encoder = 8 * positions * c.hidden;
  const int64_t concat_scores = c.attention == nn::Score::concat ? 2 * positions * c.hidden : 0;
  return encoder + rows * (c.target_vocab + length * positions + concat_scores);
}

int64_t decoding_state_of(const TransformerConfig& c, int64_t positions, int64_t length, int64_t rows) {
  const int64_t width = c.head_size > 0 ? c.heads * c.head_size : c.hidden;
  const int64_t cache = 2 * width * (c.decoder_layers > 0 ? c.decoder_layers : c.layers);  // for each token
  const int64_t encoder = positions * (cache + 8 * c.hidden + c.heads * positions);
  return encoder + rows * (c.target_vocab + length * (2 * cache + positions));  // reordering copies the cache
}

}  // namespace

const std::map<std::string, std::optional<nn::Score>>& attention_names() {
  static const std::map<std::string, std::optional<nn::Score>> names{
      {"dot", nn::Score::dot}, {"general", nn::Score::general}, {"concat", nn::Score::concat}, {"none", std::nullopt}};
  return names;
}

const std::map<std::string, Positions>& position_names() {
  static const std::map<std::string, Positions> names{
      {"sinusoidal", Positions::sinusoidal}, {"learned", Positions::learned}, {"relative", Positions::relative}};
  return names;
}

const std::map<std::string, text::Tokens>& token_names() {
  static const std::map<std::string, text::Tokens> names{
      {"subword", text::Tokens::subword}, {"char", text::Tokens::character}, {"word", text::Tokens::word}};
  return names;
}

OrderedJson to_json(const Config& config) {
  OrderedJson json{{"architecture", holds_alternative<RecurrentConfig>(config) ? "recurrent" : "transformer"}};
  const auto write = [&]<class T>(const char* name, const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      json[name] = value;
    } else {
      json[name] = name_of(names_for(value), value);
    }
  };
  std::visit([&](auto copy) { each_field(copy, write); }, config);
  return json;
}

void check_keys(const OrderedJson& json, const OrderedJson& known) {
  for (const auto& [name, value] : json.items()) {
    if (!known.contains(name)) refuse_setting(name);
  }
}

Config config_from(const OrderedJson& json) {
  auto config =
      named<Config>({{"recurrent", RecurrentConfig()}, {"transformer", TransformerConfig()}}, json.at("architecture"));
  const auto read = [&]<class T>(const char* name, T& value) {
    if (!json.contains(name)) return;
    if constexpr (std::is_arithmetic_v<T>) {
      json.at(name).get_to(value);
    } else {
      value = named(names_for(value), json.at(name));
    }
  };
  std::visit([&](auto& c) { each_field(c, read); }, config);
  check_keys(json, to_json(config));
  return config;
}

std::map<std::string, std::string> settings_of(const Config& config) {
  std::map<std::string, std::string> settings;
  const OrderedJson json = to_json(config);
  for (const auto& [name, value] : json.items())
    settings[name] = value.is_string() ? value.get<std::string>() : value.dump();
  return settings;
}

Config with_vocabularies(Config config, int64_t source, int64_t target) {
  std::visit([&](auto& c) { c.source_vocab = source, c.target_vocab = target; }, config);
  return config;
}

detail::Model make_model(const Scope& scope, const Config& config) {
  if (const auto* recurrent = get_if<RecurrentConfig>(&config)) return Recurrent(scope, *recurrent);
  return Transformer(scope, get<TransformerConfig>(config));
}

double least_weights(const Config& config) {
  return std::visit([](const auto& c) { return least_weights_of(c); }, config);
}

void check_size(const Config& config) {
  const double memory = real(sysconf(_SC_PHYS_PAGES)) * real(sysconf(_SC_PAGESIZE));
  const double weights = least_weights(config), needed = training_bytes_per_weight * weights;
  if (needed <= memory) return;
  throw Error(
      "a model of these sizes has over {:.0f} million weights, which take {:.0f} GB to train, and this machine "
      "has {:.0f} GB of memory",
      std::floor(weights / 1e6), std::ceil(needed / 1e9), std::floor(memory / 1e9));
}

bool attends(const Config& config) {
  const auto* recurrent = get_if<RecurrentConfig>(&config);
  return !recurrent || recurrent->attention;
}

int64_t bytes_to_decode(const Config& config, int64_t positions, int64_t length, int64_t rows) {
  const auto state_of = [&](const auto& c) { return decoding_state_of(c, positions, length, rows); };
  return std::visit(state_of, config) * static_cast<int64_t>(sizeof(float));
}

}  // namespace reel::seq2seq
