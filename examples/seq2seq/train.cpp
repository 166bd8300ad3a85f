#include <reel/core/threads.h>
#include <reel/models/seq2seq/names.h>
#include <reel/models/seq2seq/training.h>
#include <reel/ops/machine.h>

#ifdef REEL_MPI
#include <reel/optim/mpi.h>
#endif

#include <atomic>
#include <csignal>

#include "progress_bar.h"
#include "recipe.h"
#include "verbs.h"

namespace {

using namespace reel;

struct TrainFlags {
  std::vector<std::string> train;
  std::vector<std::string> dev;
  text::TableOptions table;
  std::string separator;
  std::string arch = "luong";
  std::string attention;
  std::string positions = "sinusoidal";
  std::string source_tokens;
  std::string target_tokens;
  std::vector<std::string> settings;  // --set
  Stated<int64_t> hidden = Stated<int64_t>::by_default(256);
  int64_t layers = 0;
  int64_t window = 0;
  seq2seq::TransformerConfig transformer;
  double minutes = 0;
  std::optional<Precision> precision;
  seq2seq::TrainOptions options;
};

std::atomic<int> stop_signal = 0;

/// Until training first asks, there is nothing to save, and a signal ends the program as usual.
bool is_asked_to_stop() {
  [[maybe_unused]] static const bool is_listening = [] {
    const auto note = [](int number) { stop_signal = number; };
    for (int number : {SIGINT, SIGTERM}) static_cast<void>(std::signal(number, note));
    if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) static_cast<void>(std::signal(SIGHUP, note));  // unless under nohup
    return true;
  }();
  return stop_signal != 0;
}

text::Corpus read_pairs(const std::vector<std::string>& paths, const text::TableOptions& table, ProgressBar& bar) {
  if (paths.empty()) return {};
  text::Corpus corpus =
      paths.size() == 1 ? text::read_table(paths[0], table) : text::read_aligned(paths[0], paths[1], {table.literal});
  for (const std::string& notice : corpus.notices) bar.print(notice);
  return corpus;
}

seq2seq::RecurrentConfig recurrent_preset(const std::string& arch, int64_t hidden) {
  if (arch == "luong") return seq2seq::luong_preset(hidden);
  if (arch == "dot") return seq2seq::dot_preset(hidden);
  return seq2seq::bahdanau_preset(hidden);
}

bool is_own_family(const TrainFlags& flags) {
  return std::ranges::count(flags.options.families, flags.arch, &seq2seq::Family::name) > 0;
}

seq2seq::Config preset_of(const TrainFlags& flags) {
  if (is_own_family(flags)) {
    seq2seq::Config config(seq2seq::find_family(flags.arch, flags.options.families));
    if (flags.hidden.is_stated) config.settings.set("hidden", flags.hidden.value);
    if (flags.layers > 0) config.settings.set("layers", flags.layers);
    return config;
  }
  if (flags.arch == "transformer") {
    seq2seq::TransformerConfig config = flags.transformer;
    config.hidden = flags.hidden;
    config.positions = seq2seq::position_names().at(flags.positions);
    if (flags.layers > 0) config.layers = flags.layers;
    return config;
  }
  seq2seq::RecurrentConfig config = recurrent_preset(flags.arch, flags.hidden);
  config.window = flags.window;
  if (flags.layers > 0) config.layers = flags.layers;
  if (!flags.attention.empty()) config.attention = seq2seq::attention_names().at(flags.attention);
  return config;
}

/// int8 and int4 are how the base of adapters is held. The products of training stay in floats.
bool is_in_integers(const TrainFlags& flags) {
  return flags.precision == Precision::int8 || flags.precision == Precision::int4;
}

seq2seq::TrainOptions options_of(const TrainFlags& flags) {
  seq2seq::TrainOptions options = flags.options;
  options.model = preset_of(flags);
  for (const std::string& setting : flags.settings) {
    const size_t sign = setting.find('=');
    options.model.settings.set_from_text(setting.substr(0, sign), setting.substr(sign + 1));
  }
  if (!flags.source_tokens.empty()) options.source_tokens = seq2seq::token_names().at(flags.source_tokens);
  if (!flags.target_tokens.empty()) options.target_tokens = seq2seq::token_names().at(flags.target_tokens);
  if (options.lora_rank > 0) options.base_encoding = flags.precision;
  options.fit.seconds = 60 * flags.minutes;
  return options;
}

std::string describe(const optim::Validation& validation) {
  const optim::Progress& progress = validation.progress;
  std::string line =
      fmt::format("epoch {}/{}  step {}  loss {:.3f}", progress.epoch, progress.epochs, progress.step, progress.loss);
  for (const auto& [name, value] : validation.figures) {
    line += fmt::format("  dev {} {:.{}f}", name, value, name == "loss" ? 3 : 2);
  }
  if (progress.skipped > 0) {
    line += fmt::format("  {} steps skipped, for a gradient that was not finite", progress.skipped);
  }
  return validation.best && !validation.figures.empty() ? line + "  best" : line;
}

void sum_up(const optim::FitReport& report, const seq2seq::TrainOptions& options, ProgressBar& bar) {
  using enum optim::Ending;
  const std::string where = fmt::format("at step {} of {}", report.progress.step, report.progress.steps);
  if (report.ending == out_of_patience) bar.print(fmt::format("ended early {}: dev no longer improved", where));
  if (report.ending == out_of_time || report.ending == paused) {
    bar.print(fmt::format("{} {}; the same command with --resume goes on",
                          report.ending == paused ? "stopped" : "out of time", where));
  }
  std::string steps;
  for (int64_t step : report.kept) steps += fmt::format("{}{}", steps.empty() ? "" : ", ", step);
  bar.print(fmt::format("the model is in {}: the {} {}{}", options.folder,
                        report.kept.size() > 1 ? "mean of the weights of steps" : "weights of step", steps,
                        report.metric ? fmt::format(", with dev {} {:.3f}", options.metric, *report.metric) : ""));
}

optim::Ending train_as_one_rank(const TrainFlags& flags) try {
  const PrecisionGuard guard(is_in_integers(flags) ? fastest_precision()
                                                   : flags.precision.value_or(fastest_precision()));
  ProgressBar bar;
  seq2seq::TrainOptions options = options_of(flags);
  options.on_notice = [&](const std::string& notice) { bar.print(notice); };
  options.fit.should_pause = is_asked_to_stop;
  options.fit.on_step = [&](const optim::Progress& progress) { bar.update(progress); };
  options.fit.on_validation = [&](const optim::Validation& validation) { bar.print(describe(validation)); };
  const seq2seq::Trainer trainer(options);
  text::TableOptions table = flags.table;
  table.separator = flags.separator == "tab" || flags.separator == "\\t" ? '\t' : flags.separator[0];
  table.literal = table.literal || trainer.resumes_version_1();
  const text::Corpus pairs = read_pairs(flags.train, table, bar);
  const text::Corpus dev = read_pairs(flags.dev, table, bar);
  const optim::FitReport report = trainer.train(pairs, dev).report;
  sum_up(report, options, bar);
  return report.ending;
} catch (const std::exception& error) {
  if (optim::num_ranks() == 1) throw;
  throw Error("rank {}: {}", optim::rank(), error.what());
}

optim::Ending run_training(const TrainFlags& flags, bool has_threads) {
  const int threads = num_threads();  // from --threads, which wins over the count that MPIGuard sets
#ifdef REEL_MPI
  const optim::MPIGuard mpi;
#else
  if (std::getenv("OMPI_COMM_WORLD_SIZE")) {  // NOLINT(concurrency-mt-unsafe)
    throw Error("this build has no MPI; make one with -DREEL_MPI=ON");
  }
#endif
  if (has_threads) set_num_threads(threads);
  return train_as_one_rank(flags);
}

CLI::Range from_1_to(int64_t most) { return {int64_t{1}, most}; }

void declare_files(CLI::App& app, TrainFlags& flags) {
  app.option_defaults()->group("Files");
  app.add_option(
         "--train", flags.train,
         "A source and a target file, or one table (TSV, CSV or JSON Lines); plain or gzipped; - is standard input")
      ->required()
      ->expected(1, 2)
      ->type_name("FILE");
  app.add_option("--dev", flags.dev,
                 "Pairs by which the best weights are chosen, in the same forms; by default split off --train")
      ->expected(1, 2)
      ->type_name("FILE");
  app.add_option_function<int64_t>(
         "--dev-size", [&](int64_t size) { flags.options.dev_size = size; },
         "Sources to split off; by default a twentieth, up to 1000")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--columns", flags.table.columns,
                 "Of a table: the source's and the target's, by number or by name, as in 3,1")
      ->expected(2)
      ->delimiter(',')
      ->type_name("COLUMN");
  command::add_switch(app, "header", flags.table.header,
                      "Whether the table has a row of names; by default, if it has known ones");
  app.add_flag("--literal", flags.table.literal,
               "Take every row for a pair, from its first two cells, with any quotes of a TSV");
  app.add_flag("--drop-long", flags.options.drop_long,
               "Drop the pairs that are too long for the model, however many they are");
  app.add_option("--separator", flags.separator, "Read the table as quoted CSV with this character, or tab")
      ->check([](const std::string& value) {
        return value.size() == 1 || value == "tab" || value == "\\t" ? "" : "it must be one character, or tab";
      });
  app.add_option("--out", flags.options.folder, "The folder for the model, its checkpoint and its logs")
      ->required()
      ->type_name("DIR");
  app.add_flag("--save-dev", flags.options.save_dev,
               "Write the pairs that are split off there too, as dev.source and dev.target");
  app.add_flag("--resume", flags.options.resume, "Continue the run that is there, or begin one if there is none");
  app.add_flag("--overwrite", flags.options.overwrite, "Replace a model or a run that is there");
  app.add_option("--init-from", flags.options.init_from, "Fine-tune the model in this folder, or a Hugging Face model")
      ->type_name("DIR");
  app.add_flag("--allow-unknown", flags.options.allow_unknown,
               "Fine-tune even if that model has no tokens for much of the text");
  command::add_switch(app, "split-sentences", flags.options.split_sentences,
                      "Whether the model will translate a line sentence by sentence; by default it follows the pairs");
  command::add_prefix(app, flags.options.prefix, "Text before each source, which the model remembers");
  app.set_config("--config", "", "A TOML file of these flags; a flag given here wins")->type_name("FILE");
  app.config_formatter(std::make_shared<Recipe>(app));
}

constexpr auto lstm_group = "Model, if an LSTM";
constexpr auto transformer_group = "Model, if a Transformer";

void declare_model(CLI::App& app, TrainFlags& flags) {
  seq2seq::TrainOptions& options = flags.options;
  app.option_defaults()->group("Model");
  std::vector<std::string> architectures{"luong", "dot", "bahdanau", "transformer"};
  for (const seq2seq::Family& family : options.families) architectures.push_back(family.name);
  if (!options.families.empty()) flags.arch = options.families[0].name;
  app.add_option("--arch", flags.arch, "The architecture")
      ->transform(CLI::IsMember(architectures, CLI::ignore_case))
      ->capture_default_str();
  command::add_stated(app, "--hidden", flags.hidden, "The size of the states")->check(from_1_to(65536));
  app.add_option("--layers", flags.layers, "Of the encoder, and of the decoder; by default the architecture's")
      ->check(from_1_to(1024));
  app.add_option("--set", flags.settings, "Any setting of the model, as its config.json names it")
      ->type_name("NAME=VALUE")
      ->check(
          [](const std::string& text) { return text.find('=') == std::string::npos ? "it must be NAME=VALUE" : ""; });
  app.add_option("--src-tokens", flags.source_tokens, "The source's tokens; by default they follow the corpus")
      ->transform(CLI::IsMember(seq2seq::token_names(), CLI::ignore_case));
  app.add_option("--tgt-tokens", flags.target_tokens, "The target's tokens; by default they follow the corpus")
      ->transform(CLI::IsMember(seq2seq::token_names(), CLI::ignore_case));
  app.add_option("--vocab", options.vocab, "The most tokens on each side; by default it follows the corpus")
      ->check(from_1_to(text::max_vocab));
  app.add_flag("--lowercase", options.lowercase, "Lower-case the source");
  command::add_switch(app, "decompose", options.decompose,
                      "Decompose the source's accents and Hangul; by default, for characters of Hangul");
  app.add_flag("--keep-spaces", options.keep_spaces, "Keep the source's runs and kinds of spaces, as code needs");
  app.add_flag("--reverse-source", options.reverse_source, "Read the source from its last token to its first");

  app.option_defaults()->group(lstm_group);
  app.add_option("--attention", flags.attention, "The score; by default the architecture's")
      ->transform(CLI::IsMember(seq2seq::attention_names(), CLI::ignore_case));
  app.add_option("--window", flags.window, "Local attention, within this many tokens of a predicted position")
      ->check(from_1_to(seq2seq::max_tokens));

  app.option_defaults()->group(transformer_group);
  seq2seq::TransformerConfig& transformer = flags.transformer;
  app.add_option("--heads", transformer.heads, "Of each attention layer")
      ->check(from_1_to(1024))
      ->capture_default_str();
  app.add_option("--feed-forward", transformer.feed_forward, "Its size; by default four times --hidden")
      ->check(from_1_to(1'000'000));
  app.add_option("--positions", flags.positions, "How attention learns the order of the tokens")
      ->transform(CLI::IsMember(seq2seq::position_names(), CLI::ignore_case))
      ->capture_default_str();
  app.add_option("--inner-dropout", transformer.inner_dropout, "Of the attention weights and the feed-forward units")
      ->check(CLI::Range(0.0, 1.0))
      ->capture_default_str();
}

void declare_training(CLI::App& app, TrainFlags& flags) {
  seq2seq::TrainOptions& options = flags.options;
  optim::FitOptions& fit = options.fit;
  const CLI::Range share(0.0, 1.0);
  const CLI::Range many = from_1_to(1'000'000'000);
  app.option_defaults()->group("Training");
  app.add_option("--epochs", fit.epochs, "By default 10, and more for a small corpus")->check(from_1_to(1'000'000));
  app.add_option("--steps", fit.steps, "In place of --epochs")->check(many);
  app.add_option("--minutes", flags.minutes, "Save and stop after training for so long")->check(command::positive());
  app.add_option(
         "--batch", options.batch.rows,
         "Sentences in a batch, over all ranks; fewer if they are very long, or the model is a large pretrained one")
      ->check(from_1_to(65536))
      ->default_str("64");
  app.add_option("--batch-tokens", options.batch.tokens, "Tokens in a batch, in place of --batch")
      ->check(from_1_to(1'000'000));
  app.add_option("--dropout", options.dropout, "By default 0.3, a Transformer's 0.2, or that of the model to fine-tune")
      ->check(share);
  app.add_option("--optimizer", options.optimizer, "Muon trains better models with slower steps; give it large batches")
      ->transform(CLI::IsMember({"adam", "muon"}, CLI::ignore_case))
      ->capture_default_str();
  app.add_option("--weight-decay", options.weight_decay, "As in AdamW; by default 0, or a new Transformer's 0.2")
      ->check(share);
  app.add_option("--lr", options.lr,
                 "The learning rate at its peak; by default 0.003, a Transformer's 0.002, and less with --init-from")
      ->check(share)
      ->check(command::positive());
  app.add_option("--validate-every", fit.validate_every, "Steps; by default an epoch, or 5000 if that is less")
      ->check(many);
  app.add_option("--patience", fit.patience, "End after so many validations without a new best")->check(many);
  app.add_option("--save-every", fit.save_every,
                 "Steps between checkpoints; by default they follow validations and the clock")
      ->check(many);
  app.option_defaults()->always_capture_default();
  app.add_option("--accumulate", fit.accumulate, "Batches in a step")->check(from_1_to(65536));
  app.add_option("--dev-metric", options.metric, "What makes weights the best")
      ->transform(CLI::IsMember({"loss", "bleu", "chrf", "wer", "per"}, CLI::ignore_case));
  app.add_option("--average", fit.average, "End with the mean of so many best weights")->check(from_1_to(1000));
  command::add_stated(app, "--label-smoothing", options.label_smoothing,
                      "The share of each target that is spread over all tokens; 0 for a pretrained language model")
      ->check(share);
  app.add_option("--consistency", options.consistency,
                 "Run each batch twice, and penalise the passes' divergence by this weight (R-Drop)")
      ->check(CLI::Range(0.0, 100.0));
  app.add_option("--seed", fit.seed, "Of the first weights, the batches and dropout");
  app.option_defaults()->always_capture_default(false);
  command::add_machine_flags(app, flags.precision);
  app.add_flag("--checkpoint-layers", options.checkpoint_layers,
               "Compute each layer of a Transformer again in backward, for much less memory");
}

void declare_adapters(CLI::App& app, seq2seq::TrainOptions& options) {
  app.option_defaults()->group("Adapters");
  app.add_option("--lora", options.lora_rank, "Train only adapters of this rank, on the model of --init-from")
      ->check(from_1_to(seq2seq::max_lora_rank))
      ->type_name("RANK");
  app.add_option("--lora-alpha", options.lora_alpha, "They are scaled by alpha / rank; by default 2 x the rank")
      ->check(command::positive());
  app.add_option("--lora-targets", options.lora_targets,
                 "The layers to adapt, as in q_proj,v_proj; by default all linear ones but the output layer")
      ->delimiter(',')
      ->type_name("NAME");
}

bool is_typed(const CLI::App& app, const CLI::Option* flag) { return std::ranges::count(app.parse_order(), flag) > 0; }

/// For two flags that replace each other, such as --epochs and --steps: sets one of the values to 0. A flag typed on
/// the command line wins over one from the recipe, and either wins over a default.
void keep_one_of(const CLI::App& app, const char* a, int64_t& a_value, const char* b, int64_t& b_value) {
  if (!*app[b]) return;
  if (*app[a] && is_typed(app, app[a]) == is_typed(app, app[b])) throw CLI::ExcludesError(a, b);
  if (is_typed(app, app[a])) {
    b_value = 0;
  } else {
    a_value = 0;
  }
}

/// Refuses a typed flag that the other flags would leave without effect.
void check_flags_apply(const CLI::App& app, const TrainFlags& flags) {
  const bool reads_table = flags.train.size() == 1 || flags.dev.size() == 1;
  for (const CLI::Option* flag : app.parse_order()) {
    const std::string name = flag->get_name();
    if (flag->get_group().starts_with("Model") && !flags.options.init_from.empty()) {
      throw CLI::ExcludesError("--init-from", name);
    }
    const bool is_for_lstm = flag->get_group() == lstm_group;
    const bool is_for_preset = is_for_lstm || flag->get_group() == transformer_group;
    if (is_for_preset && (is_own_family(flags) || is_for_lstm == (flags.arch == "transformer"))) {
      throw CLI::ValidationError(name, "it is not for --arch " + flags.arch);
    }
    if ((name == "--columns" || name == "--header" || name == "--separator") && !reads_table) {
      throw CLI::ValidationError(name, "it is for a table, not for two aligned files");
    }
  }
  if (is_in_integers(flags) && flags.options.lora_rank == 0) {
    throw CLI::ValidationError("--precision", "int8 and int4 hold a frozen model, and so need --lora");
  }
  if (is_typed(app, app["--dev-size"]) && !flags.dev.empty()) throw CLI::ExcludesError("--dev", "--dev-size");
}

}  // namespace

void command::train(CLI::App& app, const Families& families) {
  const auto flags = std::make_shared<TrainFlags>();
  flags->options.families = families;
  declare_files(app, *flags);
  declare_model(app, *flags);
  declare_training(app, *flags);
  declare_adapters(app, flags->options);
  app.callback([flags, &app] {
    seq2seq::TrainOptions& options = flags->options;
    keep_one_of(app, "--epochs", options.fit.epochs, "--steps", options.fit.steps);
    keep_one_of(app, "--batch", options.batch.rows, "--batch-tokens", options.batch.tokens);
    check_flags_apply(app, *flags);
    const optim::Ending ending = run_training(*flags, app.count("--threads") > 0);
    if (ending != optim::Ending::paused) return;
    const int number = stop_signal != 0 ? stop_signal.load() : SIGTERM;  // it is 0 if another rank got the signal
    throw CLI::RuntimeError(status_for_signal(number));
  });
}
