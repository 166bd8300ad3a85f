// A translator whose base model has adapters.
#include <reel/models/pretrained/folder.h>
#include <reel/models/pretrained/peft.h>
#include <reel/models/seq2seq/internal/folder.h>
#include <reel/reel.h>

#include <filesystem>
#include <fstream>
#include <set>

namespace reel::seq2seq {
namespace {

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

void check_base_is_there(const std::string& base, const std::string& folder) {
  if (std::error_code absent; std::filesystem::is_directory(base, absent)) return;
  throw Error(
      "{} holds only adapters, and their base '{}' is no folder here; translate, chat and export take that model's "
      "folder as --base",
      folder, base);
}

}  // namespace

Translator::Base Translator::base_in(const std::string& folder) {
  const auto has_lora = [](const pretrained::Folder& files) { return files.config().has("lora"); };
  if (pretrained::is_peft_folder(folder) || pretrained::with_folder(folder, has_lora)) {
    throw Error("{} holds only adapters, and cannot be the base of others; `export --as reel` merges them", folder);
  }
  return {std::filesystem::canonical(folder), checksum_of_weights_in(folder)};
}

Translator Translator::load_base(const Base& base, const LoadOptions& options, const Parts* parts) {
  const LoadOptions whole{
      .encoding = options.encoding, .keeps_saved_encoding = options.keeps_saved_encoding, .families = options.families};
  Translator translator = is_from_hugging_face(base.folder) ? load_pretrained(base.folder, whole, parts)
                                                            : load_own(base.folder, whole, parts);
  translator.base_ = base;
  return translator;
}

Translator Translator::load_from_peft(const std::string& folder, const LoadOptions& options) {
  const std::string base = options.base.empty() ? pretrained::peft_base(folder) : options.base;
  check_base_is_there(base, folder);
  Translator translator = load_base(base_in(base), options, nullptr);
  translator.lora_ = std::make_unique<nn::LoRA>(pretrained::load_peft(translator.params_, folder));
  return translator;
}

/// The base is named from the adapters' folder, so that the two can be moved together.
Settings Translator::lora_entry(const std::string& folder) const {
  if (std::error_code absent; std::filesystem::equivalent(base_.folder, folder, absent)) {
    throw Error("adapters cannot be saved over their base, {}", folder);
  }
  Settings entry;
  entry.set("rank", lora_->options().rank);
  entry.set("alpha", lora_->options().alpha);
  entry.set("targets", lora_->options().targets);
  entry.set("base", std::filesystem::relative(base_.folder, folder).string());
  entry.set("base_checksum", base_.checksum);
  return entry;
}

Translator Translator::with_new_adapters(const std::string& folder, const Settings& entry, const Parts& parts,
                                         const LoadOptions& options) {
  namespace fs = std::filesystem;
  check_known(entry, "rank alpha targets base base_checksum");
  const nn::LoRAOptions lora{.rank = entry.size("rank"),
                             .alpha = entry.get<double>("alpha"),
                             .targets = entry.get<std::vector<std::string>>("targets")};
  if (lora.rank > max_lora_rank) entry.refuse("rank");

  std::string path = options.base;
  if (path.empty()) path = fs::weakly_canonical(fs::path(folder) / entry.get<std::string>("base"));
  check_base_is_there(path, folder);
  const Base base = base_in(path);
  if (base.checksum != entry.get<std::string>("base_checksum")) {
    throw Error(
        "its adapters were trained on other weights than those that {} now holds; translate, chat and export take "
        "that model as --base",
        path);
  }
  Translator translator = load_base(base, options, &parts);
  translator.adapt(lora);
  return translator;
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
