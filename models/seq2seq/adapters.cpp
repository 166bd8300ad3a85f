// A translator whose base model has adapters.
#include <reel/models/pretrained/peft.h>
#include <reel/models/seq2seq/internal/folder.h>
#include <reel/reel.h>

#include <filesystem>
#include <fstream>
#include <set>

namespace reel::seq2seq {

std::string checksum_of_weights_in(const std::string& folder) {
  std::set<std::filesystem::path> paths;
  std::error_code unreadable;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("model") && name.ends_with(".safetensors")) paths.insert(entry.path());
  }
  constexpr size_t piece_size = 1 << 18;
  std::string piece(piece_size, '\0');
  uint64_t so_far = 0;
  for (const std::filesystem::path& path : paths) {
    for (std::ifstream file(path, std::ios::binary); file;) {
      file.read(piece.data(), piece_size);
      so_far = checksum({piece.data(), static_cast<size_t>(file.gcount())}, so_far);
    }
  }
  return fmt::format("{:08x}", so_far);
}

void Translator::adapt(nn::LoRAOptions lora) {
  const auto* cached = model<CachedModel>();
  if (cached && lora.targets.empty()) lora.exclude.push_back(params_.name_of(cached->head().weight));
  lora_ = std::make_unique<nn::LoRA>(params_, lora);
}

Translator Translator::merged(std::optional<Precision> encoding) const {
  Translator copy(parts_, ParameterStoreOptions{.initialize = false, .encoding = lora_ ? std::nullopt : encoding});
  copy.params_.root().copy_from(params_);
  if (!lora_) return copy;
  nn::LoRA adapters(copy.params_, lora_->options());
  adapters.params().root().copy_from(lora_->params());
  adapters.merge();
  copy.params_.unfreeze("");
  return encoding ? copy.merged(encoding) : std::move(copy);
}

void Translator::export_to_peft(const std::string& folder, bool overwrite) const {
  if (!lora_) throw Error("the model has no adapters; `train --init-from DIR --lora RANK` makes some");
  if (!parts_.config.is_pretrained()) {
    throw Error("PEFT has no class for the {} model, which did not come from a Hugging Face folder",
                parts_.config.family.name);
  }
  pretrained::save_peft(*lora_, folder,
                        {base_.folder, model<LanguageModel>() ? "CAUSAL_LM" : "SEQ_2_SEQ_LM", overwrite});
}

}  // namespace reel::seq2seq
