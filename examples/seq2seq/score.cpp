#include <reel/core/error.h>
#include <reel/models/text/lines.h>
#include <reel/models/text/metrics.h>
#include <reel/models/text/unicode.h>

#include "command.h"

namespace {

using namespace reel;
using Lines = std::vector<std::string>;

struct ScoreFlags {
  std::string references, sources;
  std::string metric = "bleu", tokens = "13a";
  size_t band = 0;
};

std::map<std::string, text::BleuTokens> bleu_token_names() {
  return {{"13a", text::BleuTokens::v13a}, {"zh", text::BleuTokens::zh}, {"none", text::BleuTokens::none}};
}

std::string score_line(const std::vector<text::Segment>& segments, const ScoreFlags& flags) {
  if (flags.metric == "chrf") return fmt::format("chrF = {:.2f}\n", text::chrf(segments));
  if (flags.metric == "wer") return fmt::format("WER = {:.2f}\n", text::wer(segments));
  if (flags.metric == "per") return fmt::format("PER = {:.2f}\n", text::per(segments));
  return fmt::format("{}\n", text::bleu(segments, bleu_token_names().at(flags.tokens)));
}

std::string scores(const ScoreFlags& flags) {
  Lines references = text::read_lines(flags.references), sources;
  if (references.empty()) throw Error("{} is empty", flags.references);
  Lines hypotheses = text::read_lines("-");
  text::pair_up(hypotheses, "standard input", references, flags.references);
  if (!flags.sources.empty()) {
    sources = text::read_lines(flags.sources);
    text::pair_up(sources, flags.sources, references, flags.references);
    text::pair_up(hypotheses, "standard input", sources, flags.sources);
  }
  std::string output = score_line(text::segments(hypotheses, references, sources), flags);
  if (flags.band == 0) return output;

  std::map<size_t, std::array<Lines, 3>> bands;
  for (size_t i = 0; i < sources.size(); ++i) {
    auto& [a, b, c] = bands[(std::max<size_t>(text::words(sources[i]).size(), 1) - 1) / flags.band];
    a.push_back(hypotheses[i]), b.push_back(references[i]), c.push_back(sources[i]);
  }
  for (const auto& [i, lines] : bands) {
    output += fmt::format("{}-{} words, {} lines: {}", i * flags.band + 1, (i + 1) * flags.band, lines[0].size(),
                          score_line(text::segments(lines[0], lines[1], lines[2]), flags));
  }
  return output;
}

}  // namespace

void command::score(CLI::App& app) {
  const auto flags = std::make_shared<ScoreFlags>();
  app.add_option("--ref", flags->references, "The reference for each line")->required()->type_name("FILE");
  app.add_option("--source", flags->sources, "The source of each line; lines with one source are scored as one")
      ->type_name("FILE");
  app.add_option("--by-length", flags->band, "Also score by the source's length, in bands of so many words")
      ->check(CLI::Range(1, 1000))
      ->needs("--source");
  app.option_defaults()->always_capture_default();
  app.add_option("--metric", flags->metric)->transform(CLI::IsMember({"bleu", "chrf", "wer", "per"}, CLI::ignore_case));
  app.add_option("--tokenize", flags->tokens, "For BLEU, as in sacreBLEU")
      ->transform(CLI::IsMember(bleu_token_names(), CLI::ignore_case));
  app.callback([flags] { write_out(scores(*flags)); });
}
