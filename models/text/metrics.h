#pragma once

#include <reel/core/format.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

// Scores of a whole corpus, from 0 to 100. The text is taken as it is: nothing is normalised or lower-cased.
namespace reel::text {

struct Segment {
  std::string hypothesis;
  std::vector<std::string> references;  ///< at least one
};

/// One segment for each line or, given `sources`, for each distinct source: its first hypothesis, and all its
/// references.
std::vector<Segment> segments(const std::vector<std::string>& hypotheses, const std::vector<std::string>& references,
                              const std::vector<std::string>& sources = {});

/// sacreBLEU's tokenisers: 13a, its default; zh, for Chinese; none, which splits at whitespace alone; and char.
enum class BleuTokens { v13a, zh, none, character };

/// Under sacreBLEU's names.
const std::map<std::string, BleuTokens>& bleu_token_names();

/// By the script of most of the references: zh for Chinese; characters for Japanese, Thai and others that put no spaces
/// between words; and otherwise 13a.
BleuTokens suitable_bleu_tokens(const std::vector<Segment>& segments);

struct Bleu {
  double score = 0;
  std::array<double, 4> precisions{};
  double brevity_penalty = 0;
  int64_t hypothesis_length = 0;
  int64_t reference_length = 0;
  std::string signature{};  ///< how it was computed, in sacreBLEU's terms
};

/// Papineni et al. 2002, with sacreBLEU's defaults, but that the tokens suit the references unless they are given.
Bleu bleu(const std::vector<Segment>& segments, std::optional<BleuTokens> tokens = {});

/// Popović 2015, with sacreBLEU's defaults: character n-grams up to 6, beta 2, whitespace left out.
double chrf(const std::vector<Segment>& segments);

/// The word error rate of pronunciation work: the percentage of segments whose tokens match none of their references.
double wer(const std::vector<Segment>& segments);

/// The edit distance in tokens from the closest reference, as a percentage of those references' length.
double per(const std::vector<Segment>& segments);

/// sacreBLEU's score line.
std::string to_string(const Bleu& bleu);

}  // namespace reel::text

template <>
struct fmt::formatter<reel::text::Bleu> : reel::detail::Formatter {};
