#include <reel/core/error.h>
#include <reel/models/text/internal/bleu_tokens.h>
#include <reel/models/text/internal/unicode.h>
#include <reel/models/text/metrics.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace reel::text {
namespace {

void check(const char* metric, const std::vector<Segment>& segments) {
  if (segments.empty()) throw Error("{}: there is nothing to score", metric);
  for (const Segment& segment : segments) {
    if (segment.references.empty()) throw Error("{}: '{}' has no reference", metric, segment.hypothesis);
  }
}

double ratio(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

template <class Sequence>
using Counts = std::map<Sequence, int64_t>;

template <class Sequence>
int64_t ngram_total(const Sequence& items, int64_t n) {
  return std::max<int64_t>(std::ssize(items) - n + 1, 0);
}

template <class Sequence>
Counts<Sequence> ngrams(const Sequence& items, int64_t n) {
  Counts<Sequence> counts;
  for (int64_t i = 0; i < ngram_total(items, n); ++i) ++counts[Sequence(items.begin() + i, items.begin() + i + n)];
  return counts;
}

template <class Sequence>
int64_t overlap(const Counts<Sequence>& a, const Counts<Sequence>& b) {
  int64_t shared = 0;
  for (const auto& [ngram, count] : a) shared += b.contains(ngram) ? std::min(count, b.at(ngram)) : 0;
  return shared;
}

/// The counts of character n-grams, by order.
struct CharacterMatches {
  static constexpr int64_t orders = 6;
  std::array<int64_t, orders> hypothesis{}, reference{}, shared{};

  void add(const std::string& hypothesis_text, const std::string& reference_text) {
    std::u32string a = code_points(hypothesis_text);
    std::u32string b = code_points(reference_text);
    std::erase_if(a, is_space);
    std::erase_if(b, is_space);
    for (int64_t n = 1; n <= std::min(orders, std::ssize(b)); ++n) {
      hypothesis[n - 1] += ngram_total(a, n);
      reference[n - 1] += ngram_total(b, n);
      shared[n - 1] += overlap(ngrams(a, n), ngrams(b, n));
    }
  }

  /// Precision and recall are averaged over the orders that both sides have.
  double f_score() const {
    double precision = 0;
    double recall = 0;
    double count = 0;
    for (int64_t i = 0; i < orders && hypothesis[i] > 0; ++i, ++count) {
      precision += ratio(shared[i], hypothesis[i]);
      recall += ratio(shared[i], reference[i]);
    }
    return precision == 0 ? 0 : 100 * 5 * precision * recall / (4 * precision + recall) / count;
  }
};

/// Ukkonen 1985. For each number of edits in turn, it finds how far into `a` they reach on each diagonal, so that its
/// time goes with the length plus the square of the distance.
int64_t edit_distance(const Words& a, const Words& b) {
  const int64_t rows = std::ssize(a);
  const int64_t columns = std::ssize(b);
  constexpr int64_t unreached = INT64_MIN / 2;
  const int64_t main_diagonal = rows + 1;  // diagonal d, where column = row + d, is kept at this place plus d
  std::vector<int64_t> reach(rows + columns + 3, unreached), before = reach;
  before[main_diagonal] = -1;
  for (int64_t edits = 0;; ++edits) {
    for (int64_t d = -std::min(edits, rows); d <= std::min(edits, columns); ++d) {
      const int64_t place = main_diagonal + d;
      const int64_t last_row = std::min(rows, columns - d);
      int64_t row = std::min(last_row, std::max({before[place] + 1, before[place - 1], before[place + 1] + 1}));
      while (row < last_row && a[row] == b[row + d]) ++row;
      reach[place] = row;
    }
    if (reach[main_diagonal + columns - rows] == rows) return edits;
    std::swap(reach, before);
  }
}

std::string signature_of(const std::vector<Segment>& segments, BleuTokens tokens) {
  const auto [fewest, most] = std::ranges::minmax_element(segments, {}, [](auto& s) { return s.references.size(); });
  const size_t count = most->references.size();
  const auto name = std::ranges::find_if(bleu_token_names(), [&](auto& entry) { return entry.second == tokens; });
  return fmt::format("nrefs:{}|case:mixed|eff:no|tok:{}|smooth:exp|version:reel",
                     fewest->references.size() == count ? std::to_string(count) : "var", name->first);
}

struct Closest {
  int64_t distance = INT64_MAX;
  int64_t length = 0;
};

Closest closest_reference(const Segment& segment) {
  const Words hypothesis = bleu_tokens(segment.hypothesis, BleuTokens::none);
  Closest closest;
  for (const std::string& text : segment.references) {
    const Words reference = bleu_tokens(text, BleuTokens::none);
    const int64_t distance = edit_distance(hypothesis, reference);
    if (distance < closest.distance) closest = {distance, std::ssize(reference)};
  }
  return closest;
}

}  // namespace

std::vector<Segment> segments(const std::vector<std::string>& hypotheses, const std::vector<std::string>& references,
                              const std::vector<std::string>& sources) {
  for (const auto* lines : {&hypotheses, sources.empty() ? &references : &sources}) {
    if (lines->size() == references.size()) continue;
    throw Error("there are {} {} but {} references; they must pair up line by line", lines->size(),
                lines == &hypotheses ? "hypotheses" : "sources", references.size());
  }
  std::vector<Segment> result;
  std::map<std::string_view, size_t> places;
  for (size_t i = 0; i < references.size(); ++i) {
    const size_t place = sources.empty() ? i : places.try_emplace(sources[i], result.size()).first->second;
    if (place == result.size()) result.push_back({hypotheses[i], {}});
    result[place].references.push_back(references[i]);
  }
  return result;
}

Bleu bleu(const std::vector<Segment>& segments, std::optional<BleuTokens> given_tokens) {
  check("bleu", segments);
  const BleuTokens tokens = given_tokens ? *given_tokens : suitable_bleu_tokens(segments);
  Bleu result{.signature = signature_of(segments, tokens)};
  std::array<int64_t, 4> matches{}, totals{};
  for (const Segment& segment : segments) {
    const Words hypothesis = bleu_tokens(segment.hypothesis, tokens);
    std::array<Counts<Words>, 4> allowed;
    std::pair<int64_t, int64_t> closest{INT64_MAX, 0};  // the distance in length, then the length
    for (const std::string& text : segment.references) {
      const Words reference = bleu_tokens(text, tokens);
      closest = std::min(closest, {std::abs(std::ssize(reference) - std::ssize(hypothesis)), std::ssize(reference)});
      for (int64_t i = 0; i < 4; ++i) {
        for (const auto& [ngram, count] : ngrams(reference, i + 1)) {
          allowed[i][ngram] = std::max(allowed[i][ngram], count);
        }
      }
    }
    result.hypothesis_length += std::ssize(hypothesis);
    result.reference_length += closest.second;
    for (int64_t i = 0; i < 4; ++i) {
      matches[i] += overlap(ngrams(hypothesis, i + 1), allowed[i]);
      totals[i] += ngram_total(hypothesis, i + 1);
    }
  }
  const int64_t length = result.hypothesis_length;
  const int64_t wanted = result.reference_length;
  result.brevity_penalty = length >= wanted ? 1 : length == 0 ? 0 : std::exp(1 - ratio(wanted, length));
  if (matches[0] == 0) return result;
  double product = 1;
  for (int64_t i = 0, smoothing = 1; i < 4; ++i) {
    if (matches[i] == 0) smoothing *= 2;  // each order with no match counts as half the match of the last such
    result.precisions[i] = 100 * (matches[i] > 0 ? ratio(matches[i], totals[i]) : ratio(1, smoothing * totals[i]));
    product *= result.precisions[i];
  }
  result.score = result.brevity_penalty * std::pow(product, 0.25);
  return result;
}

double chrf(const std::vector<Segment>& segments) {
  check("chrf", segments);
  CharacterMatches corpus;
  for (const auto& segment : segments) {
    const auto score = [&](const std::string& reference) {
      CharacterMatches one;
      one.add(segment.hypothesis, reference);
      return one.f_score();
    };
    corpus.add(segment.hypothesis, *std::ranges::max_element(segment.references, {}, score));
  }
  return corpus.f_score();
}

double wer(const std::vector<Segment>& segments) {
  check("wer", segments);
  const auto is_wrong = [](const Segment& segment) {
    const Words hypothesis = words(segment.hypothesis);
    return std::ranges::none_of(segment.references, [&](const std::string& text) { return words(text) == hypothesis; });
  };
  return 100 * ratio(std::ranges::count_if(segments, is_wrong), std::ssize(segments));
}

double per(const std::vector<Segment>& segments) {
  check("per", segments);
  int64_t distance = 0;
  int64_t length = 0;
  for (const Segment& segment : segments) {
    const Closest closest = closest_reference(segment);
    distance += closest.distance;
    length += closest.length;
  }
  if (length == 0) throw Error("per: the references are empty");
  return 100 * ratio(distance, length);
}

std::string to_string(const Bleu& bleu) {
  const auto& [p1, p2, p3, p4] = bleu.precisions;
  return fmt::format("BLEU = {:.2f} {:.1f}/{:.1f}/{:.1f}/{:.1f} (BP = {:.3f} ratio = {:.3f} hyp_len = {} ref_len = {})",
                     bleu.score, p1, p2, p3, p4, bleu.brevity_penalty,
                     ratio(bleu.hypothesis_length, bleu.reference_length), bleu.hypothesis_length,
                     bleu.reference_length);
}

}  // namespace reel::text
