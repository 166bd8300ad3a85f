#include <reel/core/error.h>
#include <reel/models/text/corpus.h>
#include <reel/models/text/lines.h>
#include <reel/models/text/metrics.h>
#include <reel/models/text/unicode.h>

#include "verbs.h"

namespace {

using namespace reel;
using Lines = std::vector<std::string>;

struct ScoreFlags {
  std::string references;
  std::string sources;
  std::string metric = "bleu";
  std::string tokens;
  size_t band = 0;  // --by-length
};

/// A metric. BLEU's tokenization is chosen once, from all the lines.
class Scorer {
 public:
  Scorer(const ScoreFlags& flags, const std::vector<text::Segment>& all)
      : metric_(flags.metric),
        tokens_(flags.tokens.empty() ? text::suitable_bleu_tokens(all) : text::bleu_token_names().at(flags.tokens)) {}

  std::string operator()(const std::vector<text::Segment>& segments) const {
    if (metric_ == "chrf") return fmt::format("chrF = {:.2f}", text::chrf(segments));
    if (metric_ == "wer") return fmt::format("WER = {:.2f}", text::wer(segments));
    if (metric_ == "per") return fmt::format("PER = {:.2f}", text::per(segments));
    return to_string(text::bleu(segments, tokens_));
  }

  void tell_how(const std::vector<text::Segment>& segments) const {
    if (metric_ != "bleu") return;
    const text::Bleu bleu = text::bleu(segments, tokens_);
    command::tell("BLEU's signature: " + bleu.signature);
    if (bleu.precisions[0] > 0 && bleu.score == 0) {
      command::tell("BLEU is 0 because no output has four tokens; --metric chrf or wer suits such short lines");
    }
  }

 private:
  std::string metric_;
  text::BleuTokens tokens_;
};

Lines in_nfc(Lines lines) {
  for (std::string& line : lines) line = text::nfc(line);
  return lines;
}

/// Throws if only one of the two texts looks like a table.
void check_same_kind(const Lines& outputs, const Lines& references, const std::string& path) {
  const bool are_outputs_rows = text::looks_like_table("-", outputs);
  const bool are_references_rows = text::looks_like_table(path, references);
  if (are_references_rows && !are_outputs_rows) {
    throw Error("{} looks like a table, but must hold the references alone, as from cut -f2", path);
  }
  if (are_outputs_rows && !are_references_rows) {
    throw Error(
        "standard input looks like a table, as translate writes with --scores, --n-best or --json; give the texts "
        "alone");
  }
}

/// A line of scores for each band of source lengths: with a `width` of 10, for 1-10 words, 11-20, and so on.
std::string scores_by_length(const Scorer& score_of, const Lines& hypotheses, const Lines& references,
                             const Lines& sources, size_t width) {
  struct Band {
    Lines hypotheses, references, sources;
  };
  std::map<size_t, Band> bands;
  for (size_t i = 0; i < sources.size(); ++i) {
    const size_t words = std::max<size_t>(text::words(sources[i]).size(), 1);
    Band& band = bands[(words - 1) / width];
    band.hypotheses.push_back(hypotheses[i]);
    band.references.push_back(references[i]);
    band.sources.push_back(sources[i]);
  }
  std::string output;
  for (const auto& [i, band] : bands) {
    output += fmt::format("{}-{} words, {} lines: {}\n", i * width + 1, (i + 1) * width, band.sources.size(),
                          score_of(text::segments(band.hypotheses, band.references, band.sources)));
  }
  return output;
}

std::string scores(const ScoreFlags& flags) {
  Lines references = text::read_lines(flags.references);
  Lines sources;
  if (references.empty()) throw Error("{} is empty", flags.references);
  Lines hypotheses = text::read_lines("-");
  check_same_kind(hypotheses, references, flags.references);
  text::pair_up(hypotheses, "standard input", references, flags.references);
  if (!flags.sources.empty()) {
    sources = text::read_lines(flags.sources);
    text::pair_up(sources, flags.sources, references, flags.references);
    text::pair_up(hypotheses, "standard input", sources, flags.sources);
    command::check_is_one_side(flags.sources, sources, references, "the sources alone, as from cut -f1");
  }
  const std::vector<text::Segment> segments = text::segments(hypotheses, references, sources);
  const Scorer score_of(flags, segments);
  const std::string score = score_of(segments);
  score_of.tell_how(segments);

  // Like sacreBLEU, this compares the text as it is. Training reads it in NFC, and a model writes that.
  if (in_nfc(references) != references || in_nfc(hypotheses) != hypotheses) {
    const std::string composed = score_of(text::segments(in_nfc(hypotheses), in_nfc(references), sources));
    if (composed != score) {
      command::tell(
          "Some characters are not in Unicode's normal form NFC, and count as other characters, as they do in "
          "sacreBLEU. With both sides in NFC, as train has them: " +
          composed);
    }
  }
  std::string output = score + '\n';
  if (flags.band > 0) output += scores_by_length(score_of, hypotheses, references, sources, flags.band);
  return output;
}

}  // namespace

void command::check_is_one_side(const std::string& path, const Lines& lines, const Lines& other_side,
                                std::string_view wanted) {
  size_t with_both = 0;
  for (size_t i = 0; i < lines.size(); ++i) with_both += lines[i].find(other_side[i]) != std::string::npos;
  if (2 * with_both <= lines.size() || lines == other_side || !text::looks_like_table(path, lines)) return;
  throw Error("{} looks like a table, but must hold {}", path, wanted);
}

void command::score(CLI::App& app, const Families&) {
  const auto flags = std::make_shared<ScoreFlags>();
  app.add_option("--ref", flags->references, "The reference for each line")->required()->type_name("FILE");
  app.add_option("--source", flags->sources, "The source of each line; lines with one source are scored as one")
      ->type_name("FILE");
  app.add_option("--by-length", flags->band, "Also score by the source's length, in bands of so many words")
      ->check(CLI::Range(1, 1000))
      ->needs("--source");
  app.option_defaults()->always_capture_default();
  app.add_option("--metric", flags->metric,
                 "wer counts the whole lines that are wrong, as for pronunciations; "
                 "per counts edits of tokens, as speech recognition's word error rate does")
      ->transform(CLI::IsMember({"bleu", "chrf", "wer", "per"}, CLI::ignore_case));
  app.add_option("--tokenize", flags->tokens, "For BLEU, as in sacreBLEU; by default it suits the references' script")
      ->transform(CLI::IsMember(text::bleu_token_names(), CLI::ignore_case));
  app.callback([flags] { write_out(scores(*flags)); });
}
