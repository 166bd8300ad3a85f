#include <reel/core/file.h>
#include <reel/models/pretrained/folder.h>
#include <reel/models/pretrained/generation.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <set>

namespace reel::pretrained {
namespace {

namespace fs = std::filesystem;

constexpr auto config_file = "config.json";
constexpr auto generation_file = "generation_config.json";
constexpr auto whole_file = "model.safetensors";
constexpr auto index_file = "model.safetensors.index.json";

/// Such as "google-t5/t5-small" or "gpt2".
bool looks_like_hub_name(const std::string& path) {
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || std::strchr("-_./", c) != nullptr; };
  return !path.empty() && std::isalnum(static_cast<unsigned char>(path[0])) != 0 && !path.ends_with('/') &&
         std::ranges::count(path, '/') <= 1 && std::ranges::all_of(path, is_allowed);
}

[[noreturn]] void refuse_absent(const std::string& path) {
  if (!looks_like_hub_name(path)) throw Error("there is no such folder");
  const std::string folder = fs::path(path).filename();
  throw Error(
      "there is no such folder. If it is a model on the hub, `hf download {} --local-dir {}` gets it; then give the "
      "folder {}",
      path, folder, folder);
}

[[noreturn]] void refuse_pickle(const std::string& path, const Settings& config) {
  const std::vector<std::string> classes = config.get("architectures", std::vector<std::string>());
  const auto is_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };  // it goes into a command
  const bool has_class = !classes.empty() && std::ranges::all_of(classes[0], is_name);
  throw Error(
      "its weights are only in a pickle, pytorch_model.bin, which Reel does not read since a pickle can run code. If "
      "you trust it, this converts it: python -c 'import sys, transformers; "
      "transformers.{}.from_pretrained(sys.argv[1]).save_pretrained(sys.argv[1])' {}",
      has_class ? classes[0] : "AutoModel", path);
}

/// Whether transformers would read a file of this name as a part of a model or its tokenizer.
bool is_model_file(const std::string& name) {
  const std::set<std::string> names{config_file,
                                    generation_file,
                                    whole_file,
                                    index_file,
                                    "tokenizer.json",
                                    "tokenizer_config.json",
                                    "added_tokens.json",
                                    "special_tokens_map.json",
                                    "chat_template.jinja",
                                    "vocab.txt",
                                    "vocab.json",
                                    "target_vocab.json",
                                    "merges.txt",
                                    "spiece.model",
                                    "sentencepiece.bpe.model",
                                    "tokenizer.model",
                                    "source.spm",
                                    "target.spm"};
  std::string pattern = name;
  std::ranges::replace_if(
      pattern, [](char c) { return c >= '0' && c <= '9'; }, '0');
  return names.contains(name) || pattern == "model-00000-of-00000.safetensors";
}

}  // namespace

Folder::Folder(std::string path) : path_(std::move(path)) {
  std::error_code absent;
  if (!fs::exists(path_, absent)) refuse_absent(path_);
  if (!fs::is_directory(path_, absent)) throw Error("it is a file, and a model is a folder");
  if (!has(config_file)) throw Error("it has no {}", config_file);
  config_ = settings(config_file);
}

bool Folder::has(const std::string& name) const {
  const fs::path file = fs::path(path_) / name;
  std::error_code unreadable;
  if (exists(file, unreadable)) return true;
  if (!is_symlink(file, unreadable)) return false;
  throw Error("{} is a link to {}, which is not there; copy such a folder with `cp -L`", name,
              read_symlink(file, unreadable).string());
}

std::string Folder::read(const std::string& name) const {
  if (!has(name)) throw Error("it has no {}", name);
  std::string bytes = read_file(fs::path(path_) / name, longest_text_file);
  if (bytes.starts_with("version https://git-lfs")) {
    throw Error("{} is only a Git LFS pointer; run `git lfs pull`", name);
  }
  return bytes;
}

Settings Folder::settings(const std::string& name) const {
  return has(name) ? Settings::parse(read(name), name) : Settings();
}

Settings Folder::generation_settings() const {
  const bool has_file = has(generation_file);
  Settings generation = settings(generation_file);
  for (const std::string& name : config_.names()) {
    const bool is_taken =
        has_file ? name == "eos_token_id" || name == "decoder_start_token_id" : Generation::knows(name);
    if (is_taken && !generation.has(name)) generation.set_from_text(name, config_.text(name));
  }
  return generation;
}

TensorFiles Folder::weights() const {
  std::set<std::string> names;
  if (has(whole_file)) {
    names.insert(whole_file);
  } else if (has(index_file)) {
    const auto places = settings(index_file).get<Settings>("weight_map");
    for (const std::string& tensor : places.names()) names.insert(fs::path(places.get<std::string>(tensor)).filename());
  } else if (has("pytorch_model.bin") || has("pytorch_model.bin.index.json")) {
    refuse_pickle(path_, config_);
  } else {
    throw Error("it has no {}", whole_file);
  }
  std::vector<std::string> paths;
  for (const std::string& name : names) {
    constexpr size_t longest_pointer = 1024;
    paths.push_back(fs::path(path_) / name);
    std::error_code absent;
    if (!has(name) || fs::file_size(paths.back(), absent) < longest_pointer) read(name);  // which names the cause
  }
  return TensorFiles(paths);
}

std::unique_ptr<text::Tokenizer> Folder::tokenizer(text::Side side) const {
  return text::pretrained_tokenizer(path_, side);
}

void load_weights(ParameterStore& params, TensorFiles weights, const LoadOptions& options) {
  for (const Parameter& parameter : params.state()) {
    std::vector<std::string> names = parameter.aliases;
    names.push_back(parameter.name);
    for (const std::string& name : names) {
      if (!weights.contains(name)) weights.rename(name.substr(name.find('.') + 1), name);
    }
  }
  load(params, weights, options);
}

nn::Activation activation_of(const Settings& settings, const std::string& name, const std::string& usual) {
  using enum nn::Activation;
  const std::map<std::string, nn::Activation> meanings{{"relu", relu},
                                                       {"gelu", gelu},
                                                       {"gelu_new", gelu_tanh},
                                                       {"gelu_fast", gelu_tanh},
                                                       {"gelu_pytorch_tanh", gelu_tanh},
                                                       {"silu", silu},
                                                       {"swish", silu}};
  return settings.choice(name, meanings, usual);
}

void write_folder(const std::string& path, const Contents& contents, bool overwrite) {
  if (contents.tokenizer.files().empty()) throw Error("transformers has no class for the model's tokenizer");
  std::map<std::string, std::string> files = contents.other_files;
  files.insert(contents.tokenizer.files().begin(), contents.tokenizer.files().end());

  // transformers loads the weights in the dtype that config.json names.
  Settings config = contents.config;
  config.erase("torch_dtype");
  config.set("dtype", "float32");
  for (const std::string& name : config.names()) {  // older folders have these too, which would go stale
    if (files.contains(generation_file) && Generation::knows(name) && !name.ends_with("_token_id")) config.erase(name);
  }

  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw Error("cannot make the folder {}: {}", path, error.message());
  if (!overwrite && !fs::is_empty(path, error)) {
    throw Error("{} is not empty; choose another folder, or add --overwrite", path);
  }
  std::vector<fs::path> stale;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
    const std::string name = entry.path().filename();
    if (name == "checkpoint.safetensors" || name == "source.tokenizer") {
      throw Error("{} holds a model of Reel's own, which this would spoil; choose another folder", path);
    }
    if (name == "adapter_config.json") {
      throw Error("{} holds adapters, which would apply twice; choose another folder", path);
    }
    if (is_model_file(name) && !files.contains(name) && name != whole_file) stale.push_back(entry.path());
  }
  // Writing would follow a link, as into the hub's cache, which other folders share.
  for (const auto& [name, bytes] : files) {
    if (fs::is_symlink(fs::path(path) / name, error)) stale.push_back(fs::path(path) / name);
  }
  if (fs::is_symlink(fs::path(path) / whole_file, error)) stale.push_back(fs::path(path) / whole_file);

  // config.json goes first and comes last, so that a folder that has it is whole.
  fs::remove(fs::path(path) / config_file, error);
  for (const fs::path& file : stale) fs::remove(file, error);
  save_tensors(contents.weights, fs::path(path) / whole_file);
  for (const auto& [name, bytes] : files) {
    fs::create_directories((fs::path(path) / name).parent_path(), error);
    write_file(fs::path(path) / name, bytes);
  }
  write_file(fs::path(path) / config_file, config.dump());
}

}  // namespace reel::pretrained
