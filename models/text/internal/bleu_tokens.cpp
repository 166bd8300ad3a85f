#include <reel/models/text/internal/bleu_tokens.h>
#include <reel/models/text/internal/unicode.h>

#include <algorithm>
#include <utility>

// Every rule here has to match sacreBLEU's in effect, oddities included, or scores cannot be compared with others'.
namespace reel::text {
namespace {

using Text = std::u32string;

bool is_digit(char32_t c) { return c >= U'0' && c <= U'9'; }
bool is_stop(char32_t c) { return c == U'.' || c == U','; }
bool is_symbol(char32_t c) { return std::u32string_view(UR"(!"#$%&()*+/:;<=>?@[\]^_`{|}~ )").find(c) != Text::npos; }

bool counts_as_chinese(char32_t c) {
  constexpr std::array<std::pair<char32_t, char32_t>, 13> ranges{{{0x2001, 0x2A6D},
                                                                  {0x2E80, 0x2FDF},
                                                                  {0x2FF0, 0x303F},
                                                                  {0x3100, 0x312F},
                                                                  {0x31A0, 0x31EF},
                                                                  {0x3200, 0x4DB5},
                                                                  {0x4E00, 0x9FBB},
                                                                  {0xF900, 0xFA2D},
                                                                  {0xFA30, 0xFA6A},
                                                                  {0xFA70, 0xFAD9},
                                                                  {0xFE10, 0xFE1F},
                                                                  {0xFE30, 0xFE4F},
                                                                  {0xFF00, 0xFFEF}}};
  return std::ranges::any_of(ranges, [&](const auto& range) { return c >= range.first && c <= range.second; });
}

Text with_replaced(const Text& text, std::u32string_view from, std::u32string_view to) {
  Text result;
  for (size_t first = 0, end = 0; end < text.size(); first = end + from.size()) {
    end = std::min(text.find(from, first), text.size());
    result.append(text, first, end - first).append(end < text.size() ? to : U"");
  }
  return result;
}

Text isolated(const Text& text, bool (*is_apart)(char32_t)) {
  Text result;
  for (char32_t c : text) result += is_apart(c) ? Text{U' ', c, U' '} : Text{c};
  return result;
}

/// Left to right, sets one of each matching pair of neighbours apart. A match uses up both.
Text isolated_in_pairs(const Text& text, size_t which, bool (*matches)(char32_t, char32_t)) {
  Text result;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i + 1 == text.size() || !matches(text[i], text[i + 1])) {
      result += text[i];
      continue;
    }
    result += which == 0 ? Text{U' ', text[i], U' ', text[i + 1]} : Text{text[i], U' ', text[i + 1], U' '};
    ++i;
  }
  return result;
}

Text with_punctuation_apart(Text text) {
  text = isolated(text, is_symbol);
  text = isolated_in_pairs(text, 1, [](char32_t a, char32_t b) { return !is_digit(a) && is_stop(b); });
  text = isolated_in_pairs(text, 0, [](char32_t a, char32_t b) { return is_stop(a) && !is_digit(b); });
  return isolated_in_pairs(text, 1, [](char32_t a, char32_t b) { return is_digit(a) && b == U'-'; });
}

Text without_markup(Text text) {
  using Rule = std::pair<std::u32string_view, std::u32string_view>;
  for (const auto& [from, to] : {Rule{U"<skipped>", U""}, Rule{U"-\n", U""}, Rule{U"&quot;", U"\""},
                                 Rule{U"&amp;", U"&"}, Rule{U"&lt;", U"<"}, Rule{U"&gt;", U">"}}) {
    text = with_replaced(text, from, to);
  }
  return text;
}

}  // namespace

const std::map<std::string, BleuTokens>& bleu_token_names() {
  static const std::map<std::string, BleuTokens> names{
      {"13a", BleuTokens::v13a}, {"zh", BleuTokens::zh}, {"none", BleuTokens::none}, {"char", BleuTokens::character}};
  return names;
}

BleuTokens suitable_bleu_tokens(const std::vector<Segment>& segments) {
  int64_t letters = 0;
  int64_t han = 0;
  int64_t other_unspaced = 0;
  for (const Segment& segment : segments) {
    for (const std::string& reference : segment.references) {
      for (char32_t c : code_points(reference)) {
        if (!is_letter(c)) continue;
        ++letters;
        han += is_han(c);
        other_unspaced += is_kana(c) || is_of_unspaced_alphabet(c);
      }
    }
  }
  // One such character says as much as about three Latin letters, so a quarter of the letters are half of the text.
  const int64_t unspaced = han + other_unspaced;
  if (4 * unspaced <= letters) return BleuTokens::v13a;
  return 10 * other_unspaced > unspaced ? BleuTokens::character : BleuTokens::zh;
}

Words bleu_tokens(const std::string& line, BleuTokens tokens) {
  Text text = code_points(trim(line));
  if (tokens == BleuTokens::v13a) text = with_punctuation_apart(U' ' + without_markup(text) + U' ');
  if (tokens == BleuTokens::zh) text = with_punctuation_apart(isolated(text, counts_as_chinese));
  if (tokens == BleuTokens::character) text = isolated(text, [](char32_t) { return true; });
  return words(to_utf8(text));
}

}  // namespace reel::text
