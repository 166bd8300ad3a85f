#include <reel/core/file.h>
#include <reel/models/pretrained/internal/folder.h>
#include <reel/models/text/internal/unicode.h>
#include <reel/ops/slice.h>

#include <filesystem>
#include <set>

namespace reel::pretrained {
namespace {

namespace fs = std::filesystem;

constexpr auto whole_file = "model.safetensors", index_file = "model.safetensors.index.json";

void join_projections(NamedTensors& tensors) {
  for (const auto& [name, query] : NamedTensors(tensors)) {
    const size_t at = name.rfind(".q.");
    if (at == std::string::npos) continue;
    const std::string layer = name.substr(0, at), kind = name.substr(at + 3);
    const auto named = [&](const char* part) { return fmt::format("{}.{}{}", layer, part, kind); };
    if (!tensors.contains(named("k.")) || !tensors.contains(named("v.")))
      continue;  // loading will name what is missing
    tensors[named("in_proj_")] = cat({query, tensors[named("k.")], tensors[named("v.")]});
    for (const char* part : {"q.", "k.", "v."}) tensors.erase(named(part));
  }
}

}  // namespace

Folder::Folder(std::string path) : path_(std::move(path)) {
  if (std::error_code absent; !fs::is_directory(path_, absent)) {
    throw Error("there is no such folder; Reel downloads nothing, but `hf download NAME --local-dir FOLDER` does");
  }
  if (!has("config.json")) throw Error("it has no config.json");
  config_ = json("config.json");
}

std::string Folder::family() const {
  std::string family = config_.value("model_type", "");
  if (family == "bert" || family == "albert" || family == "t5") return family;
  throw Error("its architecture is '{}', and Reel loads bert, albert and t5", family);
}

bool Folder::has(const std::string& name) const {
  std::error_code unreadable;
  return exists(fs::path(path_) / name, unreadable);
}

std::string Folder::read(const std::string& name) const {
  std::string bytes = read_file(fs::path(path_) / name, longest_text_file);
  if (bytes.starts_with("version https://git-lfs"))
    throw Error("{} is only a Git LFS pointer; run `git lfs pull`", name);
  return bytes;
}

Json Folder::json(const std::string& name) const try {
  if (!has(name)) return Json::object();
  return Json::parse(read(name), [&](int depth, Json::parse_event_t, const Json&) {
    if (depth > 32) throw Error("{} nests too deeply", name);
    return true;
  });
} catch (const Json::exception& error) {
  throw Error("{} is damaged: {}", name, error.what());
}

std::vector<std::string> Folder::weight_files() const {
  if (has(whole_file)) return {whole_file};
  if (has(index_file)) {
    const std::map<std::string, std::string> places = json(index_file).at("weight_map");
    std::set<std::string> shards;
    for (const auto& [tensor, shard] : places) shards.insert(fs::path(shard).filename());
    return {shards.begin(), shards.end()};
  }
  if (has("pytorch_model.bin") || has("pytorch_model.bin.index.json")) {
    throw Error(
        "its weights are only in a pickle, pytorch_model.bin, which Reel does not read since a pickle can run code; "
        "in Python, from_pretrained and then save_pretrained write them as {}",
        whole_file);
  }
  throw Error("it has no {}", whole_file);
}

NamedTensors Folder::weights(const Renames& renames) const {
  NamedTensors tensors;
  for (const std::string& file : weight_files()) {
    const fs::path path = fs::path(path_) / file;
    if (std::error_code absent; file_size(path, absent) < 1024) read(file);  // it may be a pointer
    for (const auto& [given, x] : load_tensors(path)) {
      std::string name = '^' + given + '$';
      for (const auto& [old, with] : renames) name = text::replaced(name, old, with);
      tensors[name.substr(1, name.size() - 2)] = x;
    }
  }
  join_projections(tensors);
  return tensors;
}

nn::Activation activation_named(const std::string& name) {
  using enum nn::Activation;
  if (name == "relu") return relu;
  if (name == "gelu") return gelu;
  if (name == "gelu_new" || name == "gelu_fast" || name == "gelu_pytorch_tanh") return gelu_tanh;
  if (name == "silu" || name == "swish") return silu;
  throw Error("its activation is '{}', which Reel's Transformer lacks", name);
}

}  // namespace reel::pretrained
