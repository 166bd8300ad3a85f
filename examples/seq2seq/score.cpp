#include <reel/core/error.h>
#include <reel/models/text/lines.h>
#include <reel/models/text/metrics.h>

#include <iostream>

#include "command.h"

namespace {

using namespace reel;

struct Flags {
  std::string references, sources;
  std::string metric = "bleu", tokens = "13a";
};

std::map<std::string, text::BleuTokens> bleu_token_names() {
  return {{"13a", text::BleuTokens::v13a}, {"zh", text::BleuTokens::zh}, {"none", text::BleuTokens::none}};
}

std::string score_line(const Flags& flags) {
  std::vector<std::string> references = text::read_lines(flags.references), sources;
  if (references.empty()) throw Error("{} is empty", flags.references);
  const std::string input(std::istreambuf_iterator(std::cin), {}), name = "standard input";
  std::vector<std::string> hypotheses = text::split_lines(input, name);
  text::pair_up(hypotheses, name, references, flags.references);
  if (!flags.sources.empty()) {
    sources = text::read_lines(flags.sources);
    text::pair_up(sources, flags.sources, references, flags.references);
  }
  const std::vector<text::Segment> segments = text::segments(hypotheses, references, sources);

  if (flags.metric == "chrf") return fmt::format("chrF = {:.2f}", text::chrf(segments));
  if (flags.metric == "wer") return fmt::format("WER = {:.2f}", text::wer(segments));
  if (flags.metric == "per") return fmt::format("PER = {:.2f}", text::per(segments));
  return to_string(text::bleu(segments, bleu_token_names().at(flags.tokens)));
}

}  // namespace

void command::score(CLI::App& app) {
  const auto flags = std::make_shared<Flags>();
  app.add_option("--ref", flags->references, "The reference for each line")->required()->type_name("FILE");
  app.add_option("--source", flags->sources, "The source of each line; lines with one source are scored as one")
      ->type_name("FILE");
  app.option_defaults()->always_capture_default();
  app.add_option("--metric", flags->metric)->transform(CLI::IsMember({"bleu", "chrf", "wer", "per"}, CLI::ignore_case));
  app.add_option("--tokenize", flags->tokens, "For BLEU, as in sacreBLEU")
      ->transform(CLI::IsMember(bleu_token_names(), CLI::ignore_case));
  app.callback([flags] { write_out(score_line(*flags) + '\n'); });
}
