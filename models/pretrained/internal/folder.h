#pragma once

#include <reel/core/safetensors.h>
#include <reel/models/text/tokenizer.h>
#include <reel/nn/transformer.h>

#include <nlohmann/json.hpp>

// What the models that load from a Hugging Face folder share.
namespace reel::pretrained {

/// In bytes, of a folder's settings or tokenizer. The largest real ones have about 35 MB.
inline constexpr int64_t longest_text_file = 256 << 20;

using Json = nlohmann::json;

/// Each replaces a part of a tensor's name, in this order. A name starts with ^ and ends with $.
using Renames = std::vector<std::pair<std::string_view, std::string_view>>;

class Folder {
 public:
  explicit Folder(std::string path);

  const Json& config() const { return config_; }
  std::string family() const;  ///< "bert", "albert" or "t5"; any other throws

  bool has(const std::string& name) const;
  std::string read(const std::string& name) const;
  Json json(const std::string& name) const;  ///< an empty object if there is no such file

  /// Renamed, and with each X.q, X.k and X.v joined into the X.in_proj of a `MultiheadAttention`.
  NamedTensors weights(const Renames& renames) const;

 private:
  std::vector<std::string> weight_files() const;

  std::string path_;
  Json config_;
};

/// `usual` stands for one that is absent or null.
template <class T>
T setting(const Json& json, const std::string& name, const T& usual) {
  return json.contains(name) && !json[name].is_null() ? json[name].template get<T>() : usual;
}

std::unique_ptr<text::Tokenizer> tokenizer_of(const Folder& folder);

nn::Activation activation_named(const std::string& name);

/// Returns `open(Folder(path))`, and names the folder in any error.
template <class Open>
auto with_folder(const std::string& path, const Open& open) try {
  return open(Folder(path));
} catch (const Json::exception& error) {
  throw Error("the model in {} does not open: one of its JSON files is damaged: {}", path, error.what());
} catch (const Error& error) {
  throw Error("the model in {} does not open: {}", path, error.what());
}

}  // namespace reel::pretrained
