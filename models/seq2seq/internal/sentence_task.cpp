#include <reel/models/seq2seq/internal/making.h>
#include <reel/models/seq2seq/internal/sentence_task.h>
#include <reel/models/text/internal/unicode.h>
#include <reel/models/text/sentences.h>

#include <set>

namespace reel::seq2seq {
namespace {

constexpr int64_t pairs_to_look_at = 5000;

// In percent of the pairs. Of Multi30k and of Tatoeba, 99 are single and over 90 in step; of chats about films, 58 are
// single.
constexpr int64_t least_single = 85;
constexpr int64_t least_with_stops = 50;
constexpr int64_t least_in_step = 70;

/// A pair's lengths go together if their ratio is within this factor of the median pair's.
constexpr double length_factor = 1.5;

int64_t count_in_step(std::vector<double> ratios) {
  std::ranges::sort(ratios);
  const double median = ratios[ratios.size() / 2];
  return std::ranges::count_if(ratios,
                               [&](double r) { return r >= median / length_factor && r <= median * length_factor; });
}

bool needs_no_stop(const std::string& text) {
  return std::ranges::any_of(text::code_points(text), text::is_of_unspaced_alphabet);  // as Thai does not
}

struct TokenKinds {
  bool has_stop = false;
  std::set<std::string> words;  ///< those that tell a language: of four bytes or more, or a Chinese character

  explicit TokenKinds(const text::Tokenizer& tokenizer) {
    for (int64_t id = text::first_text_id; id < tokenizer.size(); ++id) {
      const std::string token = tokenizer.token(id);
      if (!text::is_utf8(token) || !tokenizer.knows(token)) continue;  // a single byte
      has_stop = has_stop || text::ends_in_stop(token);
      const std::string word = text::lowercase(text::trim(token));
      if (word.size() >= 4 || std::ranges::any_of(text::code_points(word), text::is_han)) words.insert(word);
    }
  }
};

}  // namespace

SentenceVerdict pairs_translate_sentences(const Subset& pairs) {
  const int64_t count = std::min(pairs.size(), pairs_to_look_at);
  int64_t single = 0;
  int64_t with_stops = 0;
  std::vector<double> ratios;
  Generator generator;
  for (int64_t i = 0; i < count; ++i) {
    const auto [source, target] = pairs[count == pairs.size() ? i : static_cast<int64_t>(generator() % pairs.size())];
    single += text::split_sentences(source).size() == 1 && text::split_sentences(target).size() == 1;
    with_stops += text::ends_in_stop(source) && (text::ends_in_stop(target) || needs_no_stop(target));
    ratios.push_back(static_cast<double>(target.size() + 1) / static_cast<double>(source.size() + 1));
  }
  const auto percent = [&](int64_t part) { return 100 * part / count; };
  if (percent(with_stops) < least_with_stops) {
    return {false, fmt::format("only {}% of the pairs end as sentences do", percent(with_stops))};
  }
  if (percent(single) < least_single) {
    return {false, fmt::format("only {}% of the pairs are single sentences", percent(single))};
  }
  const int64_t in_step = percent(count_in_step(ratios));
  if (in_step < least_in_step) return {false, fmt::format("the lengths go together in only {}% of the pairs", in_step)};
  return {true, fmt::format("{}% of the pairs are single sentences, and the lengths go together in {}%",
                            percent(single), in_step)};
}

std::optional<bool> vocabularies_translate_sentences(const text::Tokenizer& source, const text::Tokenizer& target) {
  if (source.is_pretrained()) return {};
  const TokenKinds from(source), to(target);
  if (!from.has_stop || !to.has_stop) return false;
  if (have_same_tokens(source, target) || from.words.empty() || to.words.empty()) return {};
  const auto shared =
      std::ranges::count_if(to.words, [&](const std::string& word) { return from.words.contains(word); });
  return 2 * shared < std::min(std::ssize(from.words), std::ssize(to.words));
}

}  // namespace reel::seq2seq
