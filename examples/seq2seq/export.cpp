#include <filesystem>

#include "verbs.h"

namespace {

using namespace reel;

struct ExportFlags {
  std::string model;
  seq2seq::Translator::Weights weights = seq2seq::Translator::Weights::best;
  seq2seq::Families families;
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
  for (const fs::directory_entry& entry : fs::directory_iterator(flags.out, absent)) {
    if (flags.form != "reel" || !entry.is_symlink(absent)) continue;
    throw Error("{} is a link, to a file that other folders may share; choose another folder", entry.path().string());
  }
}

void run_export(const ExportFlags& flags) {
  check_destination(flags);
  const auto translator = seq2seq::Translator::load(flags.model, flags.weights, flags.families);
  if (flags.form == "reel") return translator.save(flags.out);
  translator.export_to_transformers(flags.out, flags.overwrite);
  const std::string& prefix = translator.parts().prefix;
  if (prefix.empty()) return;
  command::tell(fmt::format("such a folder has no place for the model's prefix; put '{}' before each source", prefix));
}

}  // namespace

void command::export_model(CLI::App& app, const Families& families) {
  const auto flags = std::make_shared<ExportFlags>();
  flags->families = families;
  add_model_flags(app, flags->model, flags->weights);
  app.add_option("--out", flags->out, "The folder to write")->required()->type_name("DIR");
  app.add_option("--as", flags->form, "reel is the model alone, without its checkpoint and logs")
      ->transform(CLI::IsMember({"transformers", "reel"}, CLI::ignore_case))
      ->capture_default_str();
  app.add_flag("--overwrite", flags->overwrite, "Replace a model that is there");
  app.callback([flags] { run_export(*flags); });
}
