// The model folder.
#include <reel/core/file.h>
#include <reel/core/safetensors.h>
#include <reel/models/pretrained/folder.h>
#include <reel/models/pretrained/peft.h>
#include <reel/models/seq2seq/internal/folder.h>
#include <reel/models/seq2seq/internal/making.h>
#include <reel/models/seq2seq/internal/sentence_task.h>
#include <reel/models/seq2seq/names.h>
#include <reel/models/text/internal/unicode.h>
#include <reel/optim/run_folder.h>
#include <zlib.h>

#include <algorithm>
#include <filesystem>

namespace reel::seq2seq {
namespace {

using Path = std::filesystem::path;
using Files = std::map<std::string, std::string_view>;

constexpr auto format_name = "reel-seq2seq";
constexpr int plain_version = 2;
constexpr int latest_version = 3;  // only a folder of encoded weights, or of adapters, needs it

std::string tokenizer_file(const std::string& side) { return side + ".tokenizer"; }

Settings entry_for(std::string_view tokenizer) {
  Settings entry;
  entry.set("crc32", static_cast<int64_t>(checksum(tokenizer)));
  return entry;
}

std::string_view checked_side(const Files& files, const std::string& side, const Settings& config) {
  const std::string_view bytes = files.at(tokenizer_file(side));
  const auto entry = config.get<Settings>(side);
  if (entry.get<int64_t>("crc32") != static_cast<int64_t>(checksum(bytes))) {
    throw Error("{} is damaged, or belongs to another model", tokenizer_file(side));
  }
  check_known(entry, "crc32");
  return bytes;
}

/// It is read before any other file, which a later version may not have.
Settings parse_config(std::string_view bytes) {
  Settings config = Settings::parse(bytes, config_file);
  if (config.text("format") != format_name) throw Error("{} is not that of a {} model", config_file, format_name);
  const std::string version = config.text("version");
  if (version != "1" && version != "2" && version != "3") {
    throw Error("it has format version {}, but this Reel reads up to version {}", version, latest_version);
  }
  return config;
}

Settings config_of(const Translator::Parts& parts, std::string_view source, std::string_view target) {
  Settings model = parts.config.settings;
  model.set("architecture", parts.config.family.name);
  Settings config;
  config.set("format", format_name);
  config.set("version", plain_version);
  config.set("model", model);
  config.set("source", entry_for(source));
  config.set("target", entry_for(target));
  config.set("length_ratio", parts.length_ratio);
  config.set("reverse_source", parts.reverse_source);
  config.set("prefix", parts.prefix);
  config.set("longest_sentence", parts.longest_sentence);
  config.set("fold_spaces", parts.fold_spaces);
  if (parts.split_sentences) config.set("split_sentences", *parts.split_sentences);
  if (parts.config.is_pretrained()) config.set("generation", parts.generation);
  if (parts.trims_outputs) config.set("trims_outputs", true);
  return config;
}

Translator::Parts load_parts(const Files& files, const Families& families) {
  const Settings config = parse_config(files.at(config_file));
  check_known(config,
              "format version model source target length_ratio reverse_source prefix longest_sentence fold_spaces "
              "split_sentences generation trims_outputs encoding lora");
  auto model = config.get<Settings>("model");
  const Family family = find_family(model.get<std::string>("architecture"), families);
  model.erase("architecture");

  const std::string_view source = checked_side(files, "source", config);
  const std::string_view target = checked_side(files, "target", config);
  Translator::Parts parts{{family, model}, family.load_tokenizer(source), {}};
  parts.target = target == source ? parts.source : family.load_tokenizer(target);
  parts.length_ratio = config.get("length_ratio", parts.length_ratio);
  parts.reverse_source = config.get("reverse_source", parts.reverse_source);
  parts.prefix = config.get("prefix", parts.prefix);
  parts.longest_sentence = config.get("longest_sentence", parts.longest_sentence);
  parts.fold_spaces = config.get("fold_spaces", parts.fold_spaces);
  parts.split_sentences = config.has("split_sentences")
                              ? config.get<bool>("split_sentences")
                              : vocabularies_translate_sentences(*parts.source, *parts.target);
  parts.generation = config.get("generation", Settings());
  parts.trims_outputs = config.get("trims_outputs", false);
  return parts;
}

/// A weight takes more than half a byte, so a damaged size is caught before it is allocated.
ParameterStoreOptions store_for(size_t weights_bytes, const Settings& config, const Translator::LoadOptions& options) {
  std::optional<Precision> encoding = options.encoding;
  if ((!encoding || options.keeps_saved_encoding) && config.has("encoding")) {
    encoding = config.choice("encoding", precision_names(), "f32");
  }
  return {.initialize = false, .max_elements = static_cast<int64_t>(2 * weights_bytes), .encoding = encoding};
}

std::string too_short(const std::string& weights_name) {
  return fmt::format("{} is too short for the sizes in {}; one of them is damaged", weights_name, config_file);
}

void check_needs_no_base(const std::string& folder, const Translator::LoadOptions& options) {
  if (!options.base.empty()) throw Error("{} is a whole model, and takes no base", folder);
}

}  // namespace

void check_known(const Settings& settings, std::string_view known) {
  for (const std::string& name : settings.names()) {
    if (!text::is_among(name, known)) refuse_unknown_setting(name);
  }
}

bool is_from_hugging_face(const std::string& folder) {
  return pretrained::with_folder(folder,
                                 [](const pretrained::Folder& files) { return files.config().has("model_type"); });
}

uint64_t checksum(std::string_view bytes, uint64_t so_far) {
  return crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

void Translator::save(const std::string& folder) const {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw Error("cannot make the folder {}: {}", folder, error.message());
  const std::string source = parts_.source->serialize();
  const std::string target = parts_.target->serialize();
  Settings config = config_of(parts_, source, target);
  if (lora_ || encoding_) config.set("version", latest_version);
  if (lora_) {
    config.set("lora", lora_entry(folder));
  } else if (encoding_) {
    config.set("encoding", to_string(*encoding_));
  }
  reel::save(lora_ ? lora_->params() : params_, Path(folder) / weights_file);
  write_file(Path(folder) / tokenizer_file("source"), source);
  write_file(Path(folder) / tokenizer_file("target"), target);
  write_file(Path(folder) / config_file, config.dump());
}

Translator Translator::from_files(const Files& files, const Families& families) try {
  if (files.contains(config_file)) parse_config(files.at(config_file));
  for (const char* name : model_files) {
    if (!files.contains(name)) throw Error("Translator: there is no {} among the files", name);
  }
  const std::span weights = std::as_bytes(std::span(files.at(weights_file)));
  const Settings config = parse_config(files.at(config_file));
  if (config.has("lora")) throw Error("Translator: these files hold only adapters; export them merged with their base");
  Translator translator(load_parts(files, families), store_for(weights.size(), config, {}));
  try {
    reel::load(translator.params_, weights, {.allow_extra = {optim::RunFolder::state_prefix}});
  } catch (const Error& error) {
    throw Error("{}: {}", weights_file, error.what());
  }
  return translator;
} catch (const TooManyParameters&) {
  throw Error("{}", too_short(weights_file));
}

Translator Translator::load(const std::string& folder, Weights weights) {
  return load(folder, LoadOptions{.weights = weights});
}

Translator Translator::load(const std::string& folder, const LoadOptions& options) {
  const bool is_peft = pretrained::is_peft_folder(folder);
  if (!is_peft && !is_from_hugging_face(folder)) return load_own(folder, options);
  if (options.weights == Weights::last) throw Error("{} is a Hugging Face folder, which has no checkpoint", folder);
  if (is_peft) return load_from_peft(folder, options);
  check_needs_no_base(folder, options);
  return load_pretrained(folder, options);
}

Translator Translator::load_own(const std::string& folder, const LoadOptions& options, const Parts* given) {
  const std::string weights_name = options.weights == Weights::best ? weights_file : optim::RunFolder::checkpoint_file;
  const std::string weights_path = Path(folder) / weights_name;
  const reel::LoadOptions without_state{.allow_extra = {optim::RunFolder::state_prefix}};
  try {
    std::map<std::string, std::string> bytes;
    for (const std::string name : model_files) {
      if (name != weights_file) bytes[name] = read_file(Path(folder) / name, pretrained::longest_text_file);
      if (name == config_file) parse_config(bytes[name]);
    }
    std::error_code error;
    const size_t weights_bytes = std::filesystem::file_size(weights_path, error);
    if (error) throw Error("cannot read {}: {}", weights_path, error.message());
    const Settings config = parse_config(bytes[config_file]);
    const Parts parts = given ? *given : load_parts(Files(bytes.begin(), bytes.end()), options.families);
    if (!config.has("lora")) {
      check_needs_no_base(folder, options);
      Translator translator(parts, store_for(weights_bytes, config, options));
      reel::load(translator.params_, weights_path, without_state);
      return translator;
    }
    Translator translator = with_new_adapters(folder, config.get<Settings>("lora"), parts, options);
    reel::load(translator.lora_->params(), weights_path, without_state);
    return translator;
  } catch (const TooManyParameters&) {
    throw Error("the model in {} does not open: {}", folder, too_short(weights_name));
  } catch (const Error& error) {
    throw Error("the model in {} does not open: {}", folder, error.what());
  }
}

}  // namespace reel::seq2seq
