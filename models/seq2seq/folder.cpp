// The model folder.
#include <reel/core/file.h>
#include <reel/core/safetensors.h>
#include <reel/models/seq2seq/names.h>
#include <reel/models/seq2seq/translator.h>
#include <zlib.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

namespace reel::seq2seq {
namespace {

using Json = nlohmann::ordered_json;
using Path = std::filesystem::path;

constexpr auto format_name = "reel-seq2seq";
constexpr int format_version = 1;
constexpr auto config_file = "config.json", weights_file = "model.safetensors";

std::string tokenizer_file(const std::string& side) { return side + ".tokenizer"; }

uint64_t checksum(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

template <class T>
std::string name_of(const std::map<std::string, T>& names, const T& value) {
  return std::ranges::find_if(names, [&](const auto& entry) { return entry.second == value; })->first;
}

template <class T>
T named(const std::map<std::string, T>& names, const Json& name) {
  const auto found = names.find(name.get<std::string>());
  if (found == names.end()) throw Error("{} has the unknown setting {}", config_file, name.dump());
  return found->second;
}

/// Calls `visit` with the name and the value of each plain field.
template <class Visit>
void each_field(auto& config, const Visit& visit) {
  visit("hidden", config.hidden);
  visit("layers", config.layers);
  visit("embedding", config.embedding);
  visit("bidirectional", config.bidirectional);
  visit("start_from_encoder", config.start_from_encoder);
  visit("input_feeding", config.input_feeding);
  visit("dropout", config.dropout);
}

Json save_side(const Path& folder, const std::string& side, const text::Tokenizer& tokenizer) {
  const std::string bytes = tokenizer.serialize();
  write_file(folder / tokenizer_file(side), bytes);
  return {{"tokens", name_of(token_names(), tokenizer.kind())}, {"crc32", checksum(bytes)}};
}

std::shared_ptr<const text::Tokenizer> load_side(const Path& folder, const std::string& side, const Json& json) {
  const std::string bytes = read_file(folder / tokenizer_file(side));
  if (json.at(side).at("crc32") != checksum(bytes)) {
    throw Error("{} is damaged, or belongs to another model", tokenizer_file(side));
  }
  return text::load_tokenizer(named(token_names(), json.at(side).at("tokens")), bytes);
}

Translator::Parts load_parts(const Path& folder) {
  const Json json = Json::parse(read_file(folder / config_file));
  if (json.value("format", "") != format_name) throw Error("{} is not that of a {} model", config_file, format_name);
  if (json.at("version") != format_version) {
    throw Error("it has format version {}, but this Reel reads version {}", json["version"].dump(), format_version);
  }
  Config config;
  each_field(config, [&](const char* name, auto& value) { json.at("model").at(name).get_to(value); });
  config.attention = named(attention_names(), json.at("model").at("attention"));
  // The weights have more bytes than this, so a damaged size is caught before it is allocated.
  const auto hidden = static_cast<double>(config.hidden);
  const double least =
      static_cast<double>(config.layers) * hidden * hidden + static_cast<double>(config.embedding) * hidden;
  std::error_code unreadable;  // gives the greatest size here, and a message when the weights are read
  if (least > static_cast<double>(std::filesystem::file_size(folder / weights_file, unreadable))) {
    throw Error("{} is too short for the sizes in {}; one of them is damaged", weights_file, config_file);
  }
  return {config, load_side(folder, "source", json), load_side(folder, "target", json), json.at("length_ratio")};
}

}  // namespace

const std::map<std::string, std::optional<nn::Score>>& attention_names() {
  static const std::map<std::string, std::optional<nn::Score>> names{
      {"dot", nn::Score::dot}, {"general", nn::Score::general}, {"concat", nn::Score::concat}, {"none", std::nullopt}};
  return names;
}

const std::map<std::string, text::Tokens>& token_names() {
  static const std::map<std::string, text::Tokens> names{
      {"subword", text::Tokens::subword}, {"char", text::Tokens::character}, {"word", text::Tokens::word}};
  return names;
}

bool Translator::is_in(const std::string& folder) {
  const std::vector<std::string> files{config_file, weights_file, tokenizer_file("source"), tokenizer_file("target")};
  std::error_code unreadable;
  return std::ranges::any_of(files, [&](const auto& file) { return exists(Path(folder) / file, unreadable); });
}

void Translator::save(const std::string& folder) const {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw Error("cannot make the folder {}: {}", folder, error.message());
  Json model;
  each_field(parts_.config, [&](const char* name, const auto& value) { model[name] = value; });
  model["attention"] = name_of(attention_names(), parts_.config.attention);
  reel::save(params_, Path(folder) / weights_file);
  const Json json{{"format", format_name},
                  {"version", format_version},
                  {"model", model},
                  {"source", save_side(folder, "source", *parts_.source)},
                  {"target", save_side(folder, "target", *parts_.target)},
                  {"length_ratio", parts_.length_ratio}};
  write_file(Path(folder) / config_file, json.dump(2) + '\n');
}

Translator Translator::load(const std::string& folder) {
  try {
    Translator translator(load_parts(folder));
    reel::load(translator.params_, Path(folder) / weights_file);
    return translator;
  } catch (const Json::exception& error) {
    throw Error("the model in {} does not open: {} is damaged: {}", folder, config_file, error.what());
  } catch (const Error& error) {
    throw Error("the model in {} does not open: {}", folder, error.what());
  }
}

}  // namespace reel::seq2seq
