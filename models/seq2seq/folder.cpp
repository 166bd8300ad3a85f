// The model folder.
#include <reel/core/file.h>
#include <reel/core/safetensors.h>
#include <reel/models/pretrained/internal/folder.h>
#include <reel/models/seq2seq/internal/config.h>
#include <reel/models/seq2seq/internal/folder.h>
#include <reel/models/seq2seq/internal/sentence_task.h>
#include <reel/optim/run_folder.h>
#include <zlib.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

namespace reel::seq2seq {
namespace {

using OrderedJson = nlohmann::ordered_json;
using Path = std::filesystem::path;

constexpr auto format_name = "reel-seq2seq";
constexpr int format_version = 2;

using Files = std::map<std::string, std::string_view>;

std::string tokenizer_file(const std::string& side) { return side + ".tokenizer"; }

OrderedJson save_side(const Path& folder, const std::string& side, const text::Tokenizer& tokenizer) {
  const std::string bytes = tokenizer.serialize();
  write_file(folder / tokenizer_file(side), bytes);
  return {{"crc32", checksum(bytes)}};
}

std::shared_ptr<const text::Tokenizer> load_side(const Files& files, const std::string& side, const OrderedJson& json) {
  const std::string_view bytes = files.at(tokenizer_file(side));
  if (json.at("crc32") != checksum(bytes))
    throw Error("{} is damaged, or belongs to another model", tokenizer_file(side));
  check_keys(json, {{"crc32", 0}});
  return text::load_tokenizer(bytes);
}

/// It is read before any other file, which a later version may not have.
OrderedJson parse_config(std::string_view bytes) try {
  OrderedJson json = OrderedJson::parse(bytes, [](int depth, OrderedJson::parse_event_t, const OrderedJson&) {
    if (depth > 8) throw Error("{} nests too deeply", config_file);
    return true;
  });
  if (json.value("format", "") != format_name) throw Error("{} is not that of a {} model", config_file, format_name);
  if (json.at("version") != 1 && json["version"] != format_version) {
    throw Error("it has format version {}, but this Reel reads up to version {}", json["version"].dump(),
                format_version);
  }
  return json;
} catch (const OrderedJson::exception& error) {
  throw Error("{} is damaged: {}", config_file, error.what());
}

OrderedJson config_of(const Translator::Parts& parts, const OrderedJson& source, const OrderedJson& target) {
  return {{"format", format_name},
          {"version", format_version},
          {"model", to_json(parts.config)},
          {"source", source},
          {"target", target},
          {"length_ratio", parts.length_ratio},
          {"reverse_source", parts.reverse_source},
          {"prefix", parts.prefix},
          {"longest_sentence", parts.longest_sentence},
          {"fold_spaces", parts.fold_spaces},
          {"split_sentences", parts.split_sentences ? OrderedJson(*parts.split_sentences) : OrderedJson()}};
}

/// `weights_name` is the file that the weights are to come from.
Translator::Parts load_parts(const Files& files, const std::string& weights_name, size_t weights_bytes) try {
  const OrderedJson json = parse_config(files.at(config_file));
  check_keys(json, config_of({}, {}, {}));
  Translator::Parts parts{
      {}, load_side(files, "source", json.at("source")), load_side(files, "target", json.at("target"))};
  parts.length_ratio = json.value("length_ratio", parts.length_ratio);
  parts.reverse_source = json.value("reverse_source", parts.reverse_source);
  parts.prefix = json.value("prefix", parts.prefix);
  parts.longest_sentence = json.value("longest_sentence", parts.longest_sentence);
  parts.fold_spaces = json.value("fold_spaces", parts.fold_spaces);
  const OrderedJson splits = json.value("split_sentences", OrderedJson());
  parts.split_sentences =
      splits.is_null() ? vocabularies_translate_sentences(*parts.source, *parts.target) : splits.get<bool>();
  parts.config = with_vocabularies(config_from(json.at("model")), parts.source->size(), parts.target->size());
  // A weight has more than a byte, so a damaged size is caught before it is allocated.
  if (least_weights(parts.config) > static_cast<double>(weights_bytes)) {
    throw Error("{} is too short for the sizes in {}; one of them is damaged", weights_name, config_file);
  }
  return parts;
} catch (const OrderedJson::exception& error) {
  throw Error("{} is damaged: {}", config_file, error.what());
}

}  // namespace

uint64_t checksum(std::string_view bytes, uint64_t so_far) {
  return crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

void Translator::save(const std::string& folder) const {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw Error("cannot make the folder {}: {}", folder, error.message());
  reel::save(params_, Path(folder) / weights_file);
  const OrderedJson source = save_side(folder, "source", *parts_.source),
                    target = save_side(folder, "target", *parts_.target);
  write_file(Path(folder) / config_file, config_of(parts_, source, target).dump(2) + '\n');
}

Translator Translator::from_files(const Files& files) {
  if (files.contains(config_file)) parse_config(files.at(config_file));
  for (const char* name : model_files) {
    if (!files.contains(name)) throw Error("Translator: there is no {} among the files", name);
  }
  const std::span weights = std::as_bytes(std::span(files.at(weights_file)));
  Translator translator(load_parts(files, weights_file, weights.size()), ParameterStoreOptions{.initialize = false});
  try {
    reel::load(translator.params_, weights, {.allow_extra = {optim::RunFolder::state_prefix}});
  } catch (const Error& error) {
    throw Error("{}: {}", weights_file, error.what());
  }
  return translator;
}

Translator Translator::load(const std::string& folder, Weights weights) {
  if (pretrained::with_folder(folder,
                              [](const pretrained::Folder& files) { return files.config().contains("model_type"); })) {
    if (weights == Weights::last) throw Error("{} is a Hugging Face folder, which has no checkpoint", folder);
    return load_t5(folder);
  }
  const std::string weights_name = weights == Weights::best ? weights_file : optim::RunFolder::checkpoint_file;
  try {
    std::map<std::string, std::string> bytes;
    for (const std::string name : model_files) {
      if (name != weights_file) bytes[name] = read_file(Path(folder) / name, pretrained::longest_text_file);
      if (name == config_file) parse_config(bytes[name]);
    }
    const std::string weights_path = Path(folder) / weights_name;
    std::error_code error;
    const size_t weights_bytes = std::filesystem::file_size(weights_path, error);
    if (error) throw Error("cannot read {}: {}", weights_path, error.message());
    Translator translator(load_parts(Files(bytes.begin(), bytes.end()), weights_name, weights_bytes),
                          ParameterStoreOptions{.initialize = false});
    reel::load(translator.params_, weights_path, {.allow_extra = {optim::RunFolder::state_prefix}});
    return translator;
  } catch (const Error& error) {
    throw Error("the model in {} does not open: {}", folder, error.what());
  }
}

}  // namespace reel::seq2seq
