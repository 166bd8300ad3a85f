#include <reel/models/text/lines.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "verbs.h"
#include "writer.h"

namespace {

using namespace reel;
using seq2seq::Translation;
using seq2seq::Translator;
using Lines = std::vector<std::string>;

struct TranslateFlags {
  std::string model, targets;
  Translator::LoadOptions loading;
  OutputFlags output;
  seq2seq::TranslateOptions options;
};

/// How many lines to take at once. With more, a batch has less padding; with fewer, the answers come sooner. So a large
/// model takes fewer batches' worth.
size_t lines_at_a_time(const Translator& translator, int64_t batch) {
  constexpr int64_t weights_times_batches = 100'000'000;
  constexpr int64_t fewest_batches = 2;
  constexpr int64_t most_batches = 32;
  int64_t weights = 1;
  for (const Parameter& parameter : translator.params().parameters()) weights += parameter.value.numel();
  return batch * std::clamp(weights_times_batches / weights, fewest_batches, most_batches);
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

void translate_input(const Translator& translator, const TranslateFlags& flags, Writer& writer) {
  constexpr size_t first_lines = 8;  // so that a mistake shows at once
  const bool is_prompt = isatty(STDIN_FILENO) != 0;
  if (is_prompt) writer.tell("Type a line, and press Enter. Ctrl-D ends.");
  text::LineReader reader("-", seq2seq::max_split_bytes);
  const size_t most = lines_at_a_time(translator, flags.options.batch);
  seq2seq::TranslateOptions options = flags.options;
  while (true) {
    if (is_prompt) static_cast<void>(std::fputs("> ", stderr));
    const Lines lines = next_lines(reader, writer.lines() == 0 ? std::min(most, first_lines) : most);
    if (lines.empty()) break;
    writer.write(lines, translator.n_best(lines, options));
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

void score_targets(const Translator& translator, const TranslateFlags& flags, Writer& writer) {
  Lines targets = read_any_lines(flags.targets);
  Lines sources = read_any_lines("-");
  text::pair_up(sources, "standard input", targets, flags.targets);
  command::check_is_one_side(flags.targets, targets, sources, "the targets alone, as from cut -f2");
  command::check_is_one_side("standard input", sources, targets, "the sources alone, as from cut -f1");
  const size_t most = lines_at_a_time(translator, flags.options.batch);
  double log_prob = 0;
  int64_t tokens = 0;
  for (size_t i = 0; i < sources.size();) {
    std::vector<text::Pair> pairs;
    Lines some;
    for (; i < sources.size() && pairs.size() < most; ++i) {
      some.push_back(sources[i]);
      pairs.push_back(
          {sources[i], translator.model<seq2seq::LanguageModel>() ? from_one_line(targets[i]) : targets[i]});
    }
    std::vector<std::vector<Translation>> lists;
    for (const Translation& translation : translator.score(pairs, flags.options)) {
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
  const Translator translator = command::load_to_run(flags.model, flags.loading);
  const PrecisionGuard guard(translator.encoding().value());
  if (!flags.output.page.empty() && !translator.has_attention()) {
    throw Error("the model in {} has no attention, so there is no page to draw", flags.model);
  }
  OutputFlags output = flags.output;
  output.escapes = translator.model<seq2seq::LanguageModel>() != nullptr;
  Writer writer(output);
  if (flags.targets.empty()) {
    translate_input(translator, flags, writer);
  } else {
    score_targets(translator, flags, writer);
  }
  if (writer.failed_lines() > 0) throw Error("{} of {} lines failed", writer.failed_lines(), writer.lines());
}

}  // namespace

void command::translate(CLI::App& app, const Families& families) {
  const auto flags = std::make_shared<TranslateFlags>();
  flags->loading.families = families;
  search::Options& search = flags->options.search;
  add_model_flags(app, flags->model, flags->loading);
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
  auto* beam = add_choice(app, "--beam", search.beam, "1 is greedy search")->check(CLI::Range(1, 4096));
  app.add_option(
         "--max-length", flags->options.max_length,
         "Of a sentence's output, in tokens; 0 follows the source's length, or lets a pretrained model run to its end")
      ->check(CLI::NonNegativeNumber);
  app.add_option_function<int64_t>(
         "--min-length", [flags](int64_t length) { flags->options.min_length = length; }, "Likewise, before its end")
      ->check(CLI::NonNegativeNumber);
  add_choice(app, "--length-penalty", search.length_penalty,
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
