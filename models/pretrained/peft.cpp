#include <reel/core/file.h>
#include <reel/models/pretrained/folder.h>
#include <reel/models/pretrained/peft.h>

#include <cmath>
#include <filesystem>

namespace reel::pretrained {
namespace {

constexpr auto adapter_config_file = "adapter_config.json";
constexpr auto adapter_weights_file = "adapter_model.safetensors";
constexpr std::string_view peft_prefix = "base_model.model.";
constexpr std::string_view down_suffix = ".lora_A.weight";

Settings adapter_config(const std::filesystem::path& folder) {
  return Settings::parse(read_file(folder / adapter_config_file, longest_text_file), adapter_config_file);
}

/// Each of these settings would compute something else, or needs a base that was changed when training began.
void check_is_plain_lora(const Settings& config) {
  config.require("peft_type", std::string("LORA"));
  config.require("bias", std::string("none"));
  for (const char* name : {"use_dora", "lora_bias", "use_qalora"}) config.require(name, false);
  for (const char* name : {"rank_pattern", "alpha_pattern", "modules_to_save", "layer_replication", "target_parameters",
                           "trainable_token_indices", "alora_invocation_tokens", "arrow_config"}) {
    if (config.has(name) && config.text(name) != "{}" && config.text(name) != "[]") config.refuse(name);
  }
  const std::string start = config.has("init_lora_weights") ? config.text("init_lora_weights") : "true";
  if (start != "true" && start != "false" && start != "gaussian" && start != "eva" && start != "orthogonal") {
    config.refuse("init_lora_weights");
  }
}

}  // namespace

bool is_peft_folder(const std::string& folder) {
  const std::filesystem::path path = folder;
  std::error_code unreadable;
  return exists(path / adapter_config_file, unreadable) && !exists(path / "model.safetensors", unreadable);
}

std::string peft_base(const std::string& folder) try {
  return adapter_config(folder).get<std::string>("base_model_name_or_path");
} catch (const Error& error) {
  throw Error("the adapter in {} does not name its base: {}", folder, error.what());
}

nn::LoRA load_peft(const Scope& base, const std::string& folder) try {
  const Settings config = adapter_config(folder);
  check_is_plain_lora(config);
  nn::LoRAOptions options{config.size("r", 8), config.get("lora_alpha", 8.0), config.get("lora_dropout", 0.0)};
  if (config.get("use_rslora", false)) options.alpha *= std::sqrt(options.rank);

  // The weights say which layers have an adapter, where the settings may have a pattern.
  TensorFiles weights({std::filesystem::path(folder) / adapter_weights_file});
  for (const std::string& stored : weights.names()) {
    const std::string name = stored.substr(stored.starts_with(peft_prefix) ? peft_prefix.size() : 0);
    weights.rename(stored, name);
    if (name.ends_with(".base_layer.weight")) weights.erase(name);  // PEFT keeps a copy of an adapted output layer
    if (!name.ends_with(down_suffix)) continue;
    const Shape shape = weights.shape(name);
    if (shape.size() != 2 || shape[0] != options.rank) throw Error("{} is {}, but r is {}", name, shape, options.rank);
    options.targets.push_back(name.substr(0, name.size() - down_suffix.size()));
  }
  if (options.targets.empty()) throw Error("it has no adapter of a linear layer");
  nn::LoRA lora(base, options);
  load(lora.params(), weights);
  return lora;
} catch (const Error& error) {
  throw Error("the adapter in {} does not open: {}", folder, error.what());
}

void save_peft(const nn::LoRA& lora, const std::string& folder, const PeftOptions& options) {
  Settings config;
  config.set("peft_type", "LORA");
  config.set("r", lora.options().rank);
  config.set("lora_alpha", lora.options().alpha);
  config.set("lora_dropout", lora.options().dropout);
  config.set("target_modules", lora.options().targets);
  if (!options.base.empty()) config.set("base_model_name_or_path", options.base);
  if (!options.task_type.empty()) config.set("task_type", options.task_type);
  NamedTensors weights;
  for (const Parameter& p : lora.params().parameters()) weights[std::string(peft_prefix) + p.name] = p.value;

  namespace fs = std::filesystem;
  const fs::path path = folder;
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw Error("cannot make the folder {}: {}", folder, error.message());
  if (!options.overwrite && !fs::is_empty(path, error)) {
    throw Error("{} is not empty; choose another folder, or add --overwrite", folder);
  }
  if (fs::exists(path / "config.json", error)) {
    throw Error("{} holds a model, which this would spoil; choose another folder", folder);
  }
  // The settings go first and come last, so that a folder that has them is whole. No link is followed.
  fs::remove(path / adapter_config_file, error);
  if (fs::is_symlink(path / adapter_weights_file, error)) fs::remove(path / adapter_weights_file, error);
  save_tensors(weights, path / adapter_weights_file);
  write_file(path / adapter_config_file, config.dump());
}

}  // namespace reel::pretrained
