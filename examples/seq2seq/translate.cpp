#include <reel/models/seq2seq/ensemble.h>
#include <reel/models/text/lines.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "verbs.h"
#include "writer.h"

namespace {

using namespace reel;
using seq2seq::Ensemble;
using seq2seq::Translation;
using seq2seq::Translator;
using Lines = std::vector<std::string>;

struct TranslateFlags {
  std::vector<std::string> models;
  std::string targets;
  Translator::LoadOptions loading;
  OutputFlags output;
  seq2seq::TranslateOptions options;
};

/// How many lines to take at once. With more, a batch has less padding; with fewer, the answers come sooner. So a large
/// model takes fewer batches' worth.
size_t lines_at_a_time(const Ensemble& ensemble, int64_t batch) {
  constexpr int64_t weights_times_batches = 100'000'000;
  constexpr int64_t fewest_batches = 2;
  constexpr int64_t most_batches = 32;
  int64_t weights = 1;
  for (const Translator& member : ensemble.members()) {
    for (const Parameter& parameter : member.params().parameters()) weights += parameter.value.numel();
  }
  return batch * std::clamp(weights_times_batches / weights, fewest_batches, most_batches);
}

bool writes_line_breaks(const Ensemble& ensemble) {
  return ensemble.members()[0].model<seq2seq::LanguageModel>() != nullptr;
}

/// Up to `most` lines, without waiting for more than have arrived: a program that writes one line and waits must get
/// its answer. Empty at the end of the input.
Lines next_lines(text::LineReader& reader, size_t most) {
  constexpr size_t bytes_per_line = 128;  // on average; longer lines are taken fewer at a time
  Lines lines;
  size_t bytes = 0;
  for (std::string line; reader.next_unchecked(line);) {
    bytes += line.size();
    lines.push_back(std::move(line));
    if (!reader.is_ready() || lines.size() == most || bytes >= most * bytes_per_line) break;
  }
  return lines;
}

void translate_input(const Ensemble& ensemble, const TranslateFlags& flags, Writer& writer) {
  constexpr size_t first_lines = 8;  // so that a mistake shows at once
  const bool is_prompt = isatty(STDIN_FILENO) != 0;
  if (is_prompt) writer.tell("Type a line, and press Enter. Ctrl-D ends.");
  text::LineReader reader("-", seq2seq::max_split_bytes);
  const size_t most = lines_at_a_time(ensemble, flags.options.batch);
  seq2seq::TranslateOptions options = flags.options;
  while (true) {
    if (is_prompt) static_cast<void>(std::fputs("> ", stderr));
    const Lines lines = next_lines(reader, writer.lines() == 0 ? std::min(most, first_lines) : most);
    if (lines.empty()) break;
    writer.write(lines, ensemble.n_best(lines, options));
    options.first_line = writer.lines();
  }
  if (is_prompt) writer.tell("");
}

/// Keeps lines that are not valid text, so that each fails by itself and the others are still scored.
Lines read_any_lines(const std::string& path) {
  Lines lines;
  text::LineReader reader(path, text::max_line_bytes);
  for (std::string line; reader.next_unchecked(line);) lines.push_back(line);
  return lines;
}

void score_targets(const Ensemble& ensemble, const TranslateFlags& flags, Writer& writer) {
  Lines targets = read_any_lines(flags.targets);
  Lines sources = read_any_lines("-");
  text::pair_up(sources, "standard input", targets, flags.targets);
  command::check_is_one_side(flags.targets, targets, sources, "the targets alone, as from cut -f2");
  command::check_is_one_side("standard input", sources, targets, "the sources alone, as from cut -f1");
  const size_t most = lines_at_a_time(ensemble, flags.options.batch);
  double log_prob = 0;
  int64_t tokens = 0;
  for (size_t i = 0; i < sources.size();) {
    std::vector<text::Pair> pairs;
    Lines some;
    for (; i < sources.size() && pairs.size() < most; ++i) {
      some.push_back(sources[i]);
      pairs.push_back({sources[i], writes_line_breaks(ensemble) ? from_one_line(targets[i]) : targets[i]});
    }
    std::vector<std::vector<Translation>> lists;
    for (const Translation& translation : ensemble.score(pairs, flags.options)) {
      log_prob += translation.log_prob;
      tokens += translation.length;
      lists.push_back({translation});
    }
    writer.write(some, lists);
  }
  if (tokens == 0) return;
  writer.tell(
      fmt::format("perplexity {:.2f}, over {} tokens", std::exp(-log_prob / static_cast<double>(tokens)), tokens));
}

void run_translation(const TranslateFlags& flags) {
  std::vector<Translator> members;
  members.reserve(flags.models.size());
  for (const std::string& folder : flags.models) members.push_back(command::load_to_run(folder, flags.loading));
  const Ensemble ensemble(std::move(members));
  const PrecisionGuard guard(ensemble.members()[0].encoding().value());
  if (!flags.output.page.empty() && !ensemble.has_attention()) {
    throw Error("the model in {} has no attention, so there is no page to draw", flags.models[0]);
  }
  OutputFlags output = flags.output;
  output.escapes = writes_line_breaks(ensemble);
  Writer writer(output);
  if (flags.targets.empty()) {
    translate_input(ensemble, flags, writer);
  } else {
    score_targets(ensemble, flags, writer);
  }
  if (writer.failed_lines() > 0) throw Error("{} of {} lines failed", writer.failed_lines(), writer.lines());
}

}  // namespace

void command::translate(CLI::App& app, const Families& families) {
  const auto flags = std::make_shared<TranslateFlags>();
  flags->loading.families = families;
  search::Options& search = flags->options.search;
  app.add_option("--model", flags->models,
                 "The folder that train made, or a Hugging Face or PEFT folder; several make an ensemble")
      ->required()
      ->type_name("DIR");
  add_loading_flags(app, flags->loading);
  add_prefix(app, flags->options.prefix, "Text before each line, such as T5's task; by default the one from training");
  auto* targets =
      app.add_option("--targets", flags->targets, "Score these lines as the translations, and give the perplexity")
          ->type_name("FILE");
  app.add_option("--target-prefix", flags->options.target_prefix, "Make each line's output start with this text")
      ->excludes(targets);
  add_switch(app, "split-sentences", flags->options.split_sentences,
             "Whether to translate a line sentence by sentence; by default as training decided, or T5's prefix says")
      ->excludes(targets);
  add_machine_flags(app, flags->loading.encoding);
  app.add_option("--batch", flags->options.batch, "Sentences at a time")
      ->check(CLI::Range(1, 4096))
      ->capture_default_str();

  app.option_defaults()->group("Output");
  auto* n_best = app.add_option("--n-best", search.n_best, "So many rows for each line: its number, a score and a text")
                     ->check(CLI::Range(1, 4096))
                     ->excludes(targets);
  app.add_flag("--scores", flags->output.scores, "A score and a tab before each text");
  app.add_flag("--json", flags->output.json, "A JSON object for each line");
  app.add_option("--attention-page", flags->output.page, "Draw where the model looked, as a web page")
      ->type_name("FILE.html")
      ->check([](const std::string& path) {
        return path.ends_with(".html") || path.ends_with(".htm") ? "" : "the name must end in .html";
      });
  app.add_flag(
      "--keep-unknown", flags->options.keep_unknown,
      "Write <unk>, and copy nothing from the source in its place. It does nothing for the subwords of a model "
      "trained from scratch, which have no <unk>");

  app.option_defaults()->group("Search; a Hugging Face model's generation settings replace these defaults");
  auto* beam = add_stated(app, "--beam", search.beam, "1 is greedy search")->check(CLI::Range(1, 4096));
  app.add_option(
         "--max-length", flags->options.max_length,
         "Of a sentence's output, in tokens; 0 follows the source's length, or lets a pretrained model run to its end")
      ->check(CLI::NonNegativeNumber);
  app.add_option_function<int64_t>(
         "--min-length", [flags](int64_t length) { flags->options.min_length = length; },
         "The fewest tokens of a sentence's output")
      ->check(CLI::NonNegativeNumber);
  add_stated(app, "--length-penalty", search.length_penalty,
             "A score is the log-probability over the length to this power")
      ->check(CLI::Range(0.0, 10.0));
  app.add_option("--coverage-penalty", search.coverage_penalty,
                 "The weight of what a score loses for neglected source tokens")
      ->check(CLI::Range(0.0, 10.0))
      ->capture_default_str();
  for (CLI::Option* flag : add_sampling_flags(app, search, flags->options.sample, flags->options.seed)) {
    flag->excludes(beam, targets);
  }

  app.callback([=] {
    flags->options.search.attention = !flags->output.page.empty();
    flags->output.scores = flags->output.scores || !flags->targets.empty();
    flags->output.lists = n_best->count() > 0;
    run_translation(*flags);
  });
}
