#include <reel/core/file.h>
#include <reel/models/seq2seq/attention_page.h>
#include <reel/models/text/lines.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <nlohmann/json.hpp>
#include <system_error>

#include "command.h"

namespace {

using namespace reel;
using seq2seq::Translation;
using seq2seq::Translator;
using Lines = std::vector<std::string>;

struct TranslateFlags {
  std::string model, targets, page;
  bool last = false, scores = false, json = false, lists = false;
  Precision precision{};
  seq2seq::TranslateOptions options;
};

std::string as_json(int64_t line, const std::string& source, const std::vector<Translation>& list, bool with_list) {
  using Json = nlohmann::ordered_json;
  const auto fields = [](const Translation& t) -> Json {
    return {{"text", t.text}, {"score", t.score}, {"log_prob", t.log_prob}, {"length", t.length}};
  };
  Json json{{"line", line}, {"source", source}, {"cut", list[0].cut}};
  json.update(fields(list[0]));
  for (size_t i = 0; with_list && i < list.size(); ++i) json["n_best"].push_back(fields(list[i]));
  return json.dump() + '\n';
}

/// Writes the answers to lines, in the form that the flags ask for.
class Writer {
 public:
  explicit Writer(const TranslateFlags& flags) : flags_(flags) { save_page(); }

  int64_t lines() const { return lines_; }

  void write(const Lines& sources, const std::vector<std::vector<Translation>>& lists) {
    std::string output;
    const bool was_full = is_page_full_;
    for (size_t i = 0; i < sources.size(); ++i) {
      ++lines_;
      const Translation& best = lists[i][0];
      if (best.cut) {
        fmt::print(stderr, "line {}: cut to the limit of {} tokens and {} bytes\n", lines_, seq2seq::max_tokens,
                   text::max_line_bytes);
      }
      output += flags_.json ? as_json(lines_, sources[i], lists[i], flags_.lists) : as_text(lists[i]);
      if (!best.alignment.weights.defined() || is_page_full_) continue;
      is_page_full_ = !page_.add(lines_, sources[i], best);
      if (is_page_full_) fmt::print(stderr, "{} is full, and ends before line {}\n", flags_.page, lines_);
    }
    if (!was_full && !sources.empty()) save_page();
    command::write_out(output);
  }

 private:
  std::string as_text(const std::vector<Translation>& list) const {
    if (!flags_.lists)
      return flags_.scores ? fmt::format("{:.4f}\t{}\n", list[0].score, list[0].text) : list[0].text + '\n';
    std::string rows;
    for (const Translation& translation : list)
      rows += fmt::format("{}\t{:.4f}\t{}\n", lines_, translation.score, translation.text);
    return rows;
  }

  void save_page() const {
    if (!flags_.page.empty()) write_file(flags_.page, page_.html());
  }

  const TranslateFlags& flags_;
  int64_t lines_ = 0;
  seq2seq::AttentionPage page_;
  bool is_page_full_ = false;
};

/// Whatever has arrived on standard input, so that a parent who writes one line and waits is answered. Empty at the
/// end.
std::string_view read_some(std::vector<char>& buffer) {
  for (;;) {
    const ssize_t size = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (size >= 0) return {buffer.data(), static_cast<size_t>(size)};
    if (errno != EINTR) throw Error("cannot read standard input: {}", std::generic_category().message(errno));
  }
}

void translate_input(const Translator& translator, const TranslateFlags& flags) {
  Writer writer(flags);
  Lines lines;
  const auto keep = [&](std::string line) { lines.push_back(std::move(line)); };
  const auto answer = [&] {
    seq2seq::TranslateOptions options = flags.options;
    options.first_line = writer.lines();
    writer.write(lines, translator.n_best(lines, options));
    lines.clear();
  };
  const bool is_prompt = isatty(STDIN_FILENO) != 0;
  if (is_prompt) fmt::print(stderr, "Type a line, and press Enter. Ctrl-D ends.\n");
  text::LineSplitter splitter("standard input", text::max_line_bytes);
  std::vector<char> buffer(1 << 17);
  for (bool is_open = true; is_open; answer()) {
    if (is_prompt) fmt::print(stderr, "> ");
    const std::string_view bytes = read_some(buffer);
    is_open = !bytes.empty();
    try {
      is_open ? splitter.feed(bytes, keep) : splitter.finish(keep);
    } catch (const Error&) {
      answer();  // the lines before the bad one
      if (!is_prompt) throw;
      fmt::print(stderr, "That was not UTF-8 text.\n");
    }
  }
  if (is_prompt) fmt::print(stderr, "\n");
}

void score_targets(const Translator& translator, const TranslateFlags& flags) {
  Lines targets = text::read_lines(flags.targets), sources = text::read_lines("-");
  text::pair_up(sources, "standard input", targets, flags.targets);
  Writer writer(flags);
  double log_prob = 0;
  int64_t tokens = 0;
  for (size_t i = 0; i < sources.size();) {
    std::vector<text::Pair> pairs;
    Lines some;
    for (; i < sources.size() && pairs.size() < 2048; ++i) pairs.push_back({some.emplace_back(sources[i]), targets[i]});
    std::vector<std::vector<Translation>> lists;
    for (const Translation& translation : translator.score(pairs, flags.options)) {
      log_prob += translation.log_prob;
      tokens += translation.length;
      lists.push_back({translation});
    }
    writer.write(some, lists);
  }
  if (tokens > 0)
    fmt::print(stderr, "perplexity {:.2f}, over {} tokens\n", std::exp(-log_prob / static_cast<double>(tokens)),
               tokens);
}

void run(const TranslateFlags& flags) {
  const PrecisionGuard guard(flags.precision);
  const Translator translator =
      Translator::load(flags.model, flags.last ? Translator::Weights::last : Translator::Weights::best);
  if (!flags.page.empty() && !translator.has_attention()) {
    throw Error("the model in {} has no attention, so there is no page to draw", flags.model);
  }
  flags.targets.empty() ? translate_input(translator, flags) : score_targets(translator, flags);
}

}  // namespace

void command::translate(CLI::App& app) {
  const auto flags = std::make_shared<TranslateFlags>();
  search::Options& search = flags->options.search;
  app.add_option("--model", flags->model, "The folder that train made, or a Hugging Face T5")
      ->required()
      ->type_name("DIR");
  app.add_option("--prefix", flags->options.prefix,
                 "Text before each line, such as T5's task; by default the one from training");
  app.add_flag("--last", flags->last, "Use the weights of the last checkpoint, and not the best");
  auto* targets =
      app.add_option("--targets", flags->targets, "Score these lines as the translations, and give the perplexity")
          ->type_name("FILE");
  add_machine_flags(app, flags->precision, true);
  app.add_option("--batch", flags->options.batch, "Sentences at a time")
      ->check(CLI::Range(1, 4096))
      ->capture_default_str();

  app.option_defaults()->group("Output");
  auto* n_best = app.add_option("--n-best", search.n_best, "So many rows for each line: its number, a score and a text")
                     ->check(CLI::Range(1, 256))
                     ->excludes(targets);
  app.add_flag("--scores", flags->scores, "A score and a tab before each text");
  app.add_flag("--json", flags->json, "A JSON object for each line");
  app.add_option("--attention-page", flags->page, "Draw where the model looked, as a web page")
      ->type_name("FILE.html")
      ->check([](const std::string& path) {
        return path.ends_with(".html") || path.ends_with(".htm") ? "" : "the name must end in .html";
      });
  app.add_flag("--keep-unknown", flags->options.keep_unknown,
               "Write <unk>, and not the source word that the model looked at");

  app.option_defaults()->group("Search")->always_capture_default();
  auto* beam = app.add_option("--beam", search.beam, "1 is greedy search")->check(CLI::Range(1, 256));
  app.add_option("--max-length", flags->options.max_length, "Of an output, in tokens; 0 follows the source's length")
      ->check(CLI::Range(int64_t{0}, seq2seq::max_tokens));
  app.add_option("--length-penalty", search.length_penalty,
                 "A score is the log-probability over the length to this power")
      ->check(CLI::Range(0.0, 10.0));
  app.add_option("--coverage-penalty", search.coverage_penalty,
                 "The weight of what a score loses for neglected source tokens")
      ->check(CLI::Range(0.0, 10.0));
  app.add_option("--no-repeat-ngram", search.no_repeat_ngram, "Allow no run of so many tokens twice; 0 allows any")
      ->check(CLI::Range(0, 512));

  app.option_defaults()->group("Sampling");
  const std::vector sampling{
      app.add_flag("--sample", flags->options.sample,
                   "Draw the output at random; each of the next three flags implies it"),
      app.add_option("--temperature", search.temperature, "Lower is tamer")->check(positive()),
      app.add_option("--top-k", search.top_k, "Draw among so many likeliest tokens; 0 for all")
          ->check(CLI::Range(0, 1'000'000)),
      app.add_option("--top-p", search.top_p, "Draw among the likeliest that have this much probability")
          ->check(CLI::Range(0.0, 1.0))
          ->check(positive())};
  for (CLI::Option* flag : sampling) flag->excludes(beam, targets);
  app.add_option("--seed", flags->options.seed);

  app.callback([=] {
    flags->options.sample = std::ranges::any_of(sampling, &CLI::Option::count);
    flags->options.search.attention = !flags->page.empty();
    flags->scores = flags->scores || !flags->targets.empty();
    flags->lists = n_best->count() > 0;
    run(*flags);
  });
}
