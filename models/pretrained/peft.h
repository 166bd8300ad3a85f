#pragma once

#include <reel/nn/lora.h>

#include <string>

// The folders of LoRA adapters that Hugging Face's PEFT writes: adapter_config.json and adapter_model.safetensors.
namespace reel::pretrained {

bool is_peft_folder(const std::string& folder);

/// The folder, or the name on the hub, of the model that it was trained on.
std::string peft_base(const std::string& folder);

/// Attaches its adapters to a model that has transformers' names. Variants such as DoRA are refused.
nn::LoRA load_peft(const Scope& base, const std::string& folder);

struct PeftOptions {
  std::string base{};       ///< as `peft_base` gives it
  std::string task_type{};  ///< such as "CAUSAL_LM" or "SEQ_2_SEQ_LM"
  bool overwrite = false;   ///< a folder that is not empty needs this
};

void save_peft(const nn::LoRA& lora, const std::string& folder, const PeftOptions& options = {});

}  // namespace reel::pretrained
