#pragma once

#include <reel/core/safetensors.h>
#include <reel/models/pretrained/settings.h>
#include <reel/models/text/tokenizer.h>
#include <reel/nn/transformer.h>

// Hugging Face folders: what transformers' save_pretrained writes, and `hf download` gets.
namespace reel::pretrained {

/// In bytes, of a folder's settings or tokenizer. The largest real ones have about 35 MB.
inline constexpr int64_t longest_text_file = 256 << 20;

class Folder {
 public:
  /// Reads config.json. For a path that looks like a name on the hub, the error gives the command that downloads it.
  explicit Folder(std::string path);

  const std::string& path() const { return path_; }
  const Settings& config() const { return config_; }

  /// A link to nothing is an error, since the file was meant to be there.
  bool has(const std::string& name) const;
  std::string read(const std::string& name) const;

  /// Of a JSON file. They are empty if there is no such file.
  Settings settings(const std::string& name) const;

  /// Those of generation_config.json or, in an older folder, of config.json. `Generation` interprets them.
  Settings generation_settings() const;

  /// model.safetensors, or the shards that its index names. A pickle is never read.
  TensorFiles weights() const;

  std::unique_ptr<text::Tokenizer> tokenizer(text::Side side = text::Side::source) const;

 private:
  std::string path_;
  Settings config_;
};

/// Returns `open(Folder(path))`, and names the folder in any error.
template <class Open>
auto with_folder(const std::string& path, const Open& open) try {
  return open(Folder(path));
} catch (const Error& error) {
  throw Error("the model in {} does not open: {}", path, error.what());
}

/// As `reel::load`, but that a name may lack its first part, such as "model.": transformers leaves that out when it
/// saves a model without its head.
void load_weights(ParameterStore& params, TensorFiles weights, const LoadOptions& options = {});

/// By transformers' name for it.
nn::Activation activation_of(const Settings& settings, const std::string& name, const std::string& usual);

struct Contents {
  Settings config;
  NamedTensors weights;  ///< with a tied one under only one of its names
  const text::Tokenizer& tokenizer;
  std::map<std::string, std::string> other_files{};
};

/// Writes a folder that transformers opens. One that is not empty is refused unless `overwrite`, which removes the
/// files of the model that was there and leaves all others.
void write_folder(const std::string& path, const Contents& contents, bool overwrite = false);

}  // namespace reel::pretrained
