#include <filesystem>

#include "verbs.h"

namespace {

using namespace reel;

struct ExportFlags {
  std::string model;
  seq2seq::Translator::LoadOptions loading;
  std::optional<Precision> precision;
  std::string out;
  std::string form = "transformers";
  bool overwrite = false;
};

/// Before the model is loaded, which may take long.
void check_destination(const ExportFlags& flags) {
  namespace fs = std::filesystem;
  std::error_code absent;
  if (fs::equivalent(flags.model, flags.out, absent)) throw Error("--out must be another folder than --model");
  if (!fs::is_directory(flags.out, absent) || fs::is_empty(flags.out, absent)) return;
  if (!flags.overwrite) throw Error("{} is not empty; choose another folder, or add --overwrite", flags.out);
  if (fs::exists(fs::path(flags.out) / "checkpoint.safetensors", absent)) {
    throw Error("{} holds a run of training, which this would spoil; choose another folder", flags.out);
  }
  if (flags.form != "peft" && fs::exists(fs::path(flags.out) / "adapter_config.json", absent)) {
    throw Error("{} holds adapters, and is no place for a whole model; choose another folder", flags.out);
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(flags.out, absent)) {
    if (flags.form != "reel" || !entry.is_symlink(absent)) continue;
    throw Error("{} is a link, to a file that other folders may share; choose another folder", entry.path().string());
  }
}

seq2seq::Translator load_model(const ExportFlags& flags, std::optional<Precision> encoding = {}) {
  seq2seq::Translator::LoadOptions options = flags.loading;
  options.encoding = encoding;
  seq2seq::Translator translator = seq2seq::Translator::load(flags.model, options);
  if (std::error_code absent; std::filesystem::equivalent(translator.base_folder(), flags.out, absent)) {
    throw Error("{} is the base of these adapters, which this would spoil; choose another folder", flags.out);
  }
  return translator;
}

/// Weights are encoded as they load, which takes the least memory, unless adapters have to be merged into them first.
seq2seq::Translator whole_model(const ExportFlags& flags) {
  std::optional translator = load_model(flags, flags.precision);
  if (!translator->lora()) return std::move(*translator);
  translator.reset();
  return load_model(flags).merged(flags.precision);
}

void run_export(const ExportFlags& flags) {
  if (flags.precision && flags.form != "reel") throw CLI::ValidationError("--precision", "it is for --as reel");
  check_destination(flags);
  if (flags.form == "reel") return whole_model(flags).save(flags.out);
  const seq2seq::Translator translator = load_model(flags);
  if (flags.form == "peft") return translator.export_to_peft(flags.out, flags.overwrite);
  translator.export_to_transformers(flags.out, flags.overwrite);
  const std::string& prefix = translator.parts().prefix;
  if (prefix.empty()) return;
  command::tell(fmt::format("such a folder has no place for the model's prefix; put '{}' before each source", prefix));
}

}  // namespace

void command::export_model(CLI::App& app, const Families& families) {
  const auto flags = std::make_shared<ExportFlags>();
  flags->loading.families = families;
  add_model_flags(app, flags->model, flags->loading);
  app.add_option("--out", flags->out, "The folder to write")->required()->type_name("DIR");
  app.add_option(
         "--as", flags->form,
         "reel is the model alone, without its checkpoint and logs; peft is its adapters, which the others merge")
      ->transform(CLI::IsMember({"transformers", "peft", "reel"}, CLI::ignore_case))
      ->capture_default_str();
  add_precision(app, flags->precision,
                "Of the weights, with --as reel; auto is as they were saved, or f32 once merged");
  app.add_flag("--overwrite", flags->overwrite, "Replace a model that is there");
  app.callback([flags] { run_export(*flags); });
}
