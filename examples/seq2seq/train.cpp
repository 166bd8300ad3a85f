#include <reel/models/seq2seq/names.h>
#include <reel/models/seq2seq/training.h>
#include <reel/models/text/lines.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "command.h"
#include "progress_bar.h"

namespace {

using namespace reel;

struct Flags {
  std::vector<std::string> train, dev;
  std::string out;
  std::string arch = "luong", attention, source_tokens = "subword", target_tokens = "subword";
  int64_t hidden = 256, layers = 0;
  bool overwrite = false;
  Precision precision{};
  seq2seq::TrainOptions options;
};

/// TOML, read as all our text is, in which every key has to be a flag.
class Recipe : public CLI::ConfigTOML {
 public:
  explicit Recipe(const CLI::App& app) : app_(app) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    const auto path = app_.get_config_ptr()->as<std::string>();
    std::stringstream clean;
    for (const std::string& line : text::split_lines(std::string(std::istreambuf_iterator(input), {}), path)) {
      clean << line << '\n';
    }
    std::vector<CLI::ConfigItem> items = CLI::ConfigTOML::from_config(clean);
    for (CLI::ConfigItem& item : items) {
      std::ranges::replace(item.name, '_', '-');
      if (item.parents.empty() && app_.get_option_no_throw("--" + item.name)) continue;
      throw Error("{}: '{}' is not a flag of train", path, item.parents.empty() ? item.name : item.parents[0]);
    }
    return items;
  }

 private:
  const CLI::App& app_;
};

/// Finds out before the work, not after it, whether the model can be saved.
void check_folder(const Flags& flags) {
  if (!flags.overwrite && seq2seq::Translator::is_in(flags.out)) {
    throw Error("{} already holds a model; choose another --out, or add --overwrite", flags.out);
  }
  std::filesystem::path nearest = flags.out.empty() ? "" : std::filesystem::absolute(flags.out);
  std::error_code unreadable;
  while (nearest.has_relative_path() && !exists(nearest, unreadable)) nearest = nearest.parent_path();
  if (!is_directory(nearest, unreadable) || access(nearest.c_str(), W_OK | X_OK) != 0) {
    throw Error("cannot save to '{}': {} is not a folder that can be written", flags.out, nearest.string());
  }
}

text::Corpus read(const std::vector<std::string>& paths) {
  if (paths.empty()) return {};
  return paths.size() == 1 ? text::read_corpus(paths[0]) : text::read_corpus(paths[0], paths[1]);
}

seq2seq::TrainOptions options_of(const Flags& flags) {
  seq2seq::TrainOptions options = flags.options;
  options.model = flags.arch == "dot" ? seq2seq::dot_preset(flags.hidden) : seq2seq::luong_preset(flags.hidden);
  options.model.dropout = flags.options.model.dropout;
  if (flags.layers > 0) options.model.layers = flags.layers;
  if (!flags.attention.empty()) options.model.attention = seq2seq::attention_names().at(flags.attention);
  options.source_tokens = seq2seq::token_names().at(flags.source_tokens);
  options.target_tokens = seq2seq::token_names().at(flags.target_tokens);
  return options;
}

void run(const Flags& flags) {
  const PrecisionGuard guard(flags.precision);
  check_folder(flags);
  const text::Corpus corpus = read(flags.train), dev = read(flags.dev);
  ProgressBar bar;
  for (const auto* notices : {&corpus.notices, &dev.notices}) {
    for (const std::string& notice : *notices) bar.print(notice);
  }
  seq2seq::TrainOptions options = options_of(flags);
  options.on_notice = [&](const std::string& notice) { bar.print(notice); };
  options.on_step = [&](const seq2seq::Progress& progress) { bar.update(progress); };
  options.on_epoch = [&](const seq2seq::EpochReport& report) {
    if (report.best) report.translator.save(flags.out);
    bar.print(fmt::format(
        "epoch {}/{}  loss {:.3f}{}{}", report.progress.epoch, report.progress.epochs, report.progress.loss,
        report.dev_loss ? fmt::format("  dev loss {:.3f}", *report.dev_loss) : "", report.best ? "  saved" : ""));
  };
  seq2seq::train(corpus.pairs, dev.pairs, options);
  bar.print(fmt::format("the model is in {}", flags.out));
}

}  // namespace

void command::train(CLI::App& app) {
  const auto flags = std::make_shared<Flags>();
  seq2seq::TrainOptions& options = flags->options;
  const auto count = [](int64_t most) { return CLI::Range(int64_t{1}, most); };
  const CLI::Range share(0.0, 1.0);

  app.add_option("--train", flags->train, "A source and a target file, or one file of tab-separated pairs")
      ->required()
      ->expected(1, 2)
      ->type_name("FILE");
  app.add_option("--dev", flags->dev, "Pairs by which the best epoch is chosen, in the same forms")
      ->expected(1, 2)
      ->type_name("FILE");
  app.add_option("--out", flags->out, "The folder for the model")->required()->type_name("DIR");
  app.add_flag("--overwrite", flags->overwrite, "Replace a model that is already there");
  app.set_config("--config", "", "A TOML file of these flags; a flag given here wins")->type_name("FILE");
  app.config_formatter(std::make_shared<Recipe>(app));

  app.add_option("--attention", flags->attention, "The score; by default general for luong, and dot for dot")
      ->transform(CLI::IsMember(seq2seq::attention_names(), CLI::ignore_case));
  app.add_option("--layers", flags->layers, "Of each LSTM; by default 1 for luong, and 2 for dot")->check(count(16));
  app.add_option("--vocab", options.vocab, "The most tokens on each side; by default it follows the corpus")
      ->check(count(1'000'000));
  auto* epochs =
      app.add_option("--epochs", options.epochs, "By default 10, and more for a small corpus")->check(count(1'000'000));
  auto* steps =
      app.add_option("--steps", options.steps, "Batches in all, in place of --epochs")->check(count(1'000'000'000));
  add_machine_flags(app, flags->precision, false);

  app.option_defaults()->always_capture_default();
  app.add_option("--arch", flags->arch, "The preset")->transform(CLI::IsMember({"luong", "dot"}, CLI::ignore_case));
  app.add_option("--hidden", flags->hidden, "The size of the states")->check(count(4096));
  app.add_option("--src-tokens", flags->source_tokens)
      ->transform(CLI::IsMember(seq2seq::token_names(), CLI::ignore_case));
  app.add_option("--tgt-tokens", flags->target_tokens)
      ->transform(CLI::IsMember(seq2seq::token_names(), CLI::ignore_case));
  app.add_option("--batch", options.batch, "Sentences in a step")->check(count(65536));
  app.add_option("--lr", options.lr, "Adam's learning rate at its peak")->check(share);
  app.add_option("--dropout", options.model.dropout)->check(share);
  app.add_option("--label-smoothing", options.label_smoothing)->check(share);
  app.add_option("--seed", options.seed);

  app.callback([=, &app] {
    const auto is_typed = [&](const CLI::Option* flag) { return std::ranges::count(app.parse_order(), flag) > 0; };
    if (*epochs && *steps) {
      if (is_typed(epochs) == is_typed(steps)) throw CLI::ExcludesError("--epochs", "--steps");
      (is_typed(epochs) ? flags->options.steps : flags->options.epochs) = 0;
    }
    run(*flags);
  });
}
