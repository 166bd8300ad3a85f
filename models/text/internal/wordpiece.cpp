#include <reel/models/text/internal/unicode.h>
#include <reel/models/text/internal/wordpiece.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>

namespace reel::text {
namespace {

constexpr size_t longest_split_word = 100;

utf8proc_category_t category(char32_t c) { return utf8proc_category(static_cast<utf8proc_int32_t>(c)); }

bool is_dropped(char32_t c) {
  if (c == '\t' || c == '\n' || c == '\r') return false;
  const utf8proc_category_t kind = category(c);
  return c == 0xFFFD || kind == UTF8PROC_CATEGORY_CC || kind == UTF8PROC_CATEGORY_CF || kind == UTF8PROC_CATEGORY_CO;
}

bool is_ideograph(char32_t c) {
  constexpr std::array<std::pair<char32_t, char32_t>, 7> blocks{{{0x3400, 0x4DBF},
                                                                 {0x4E00, 0x9FFF},
                                                                 {0xF900, 0xFAFF},
                                                                 {0x20000, 0x2A6DF},
                                                                 {0x2A700, 0x2B81F},
                                                                 {0x2B920, 0x2CEAF},
                                                                 {0x2F800, 0x2FA1F}}};
  return std::ranges::any_of(blocks, [c](const auto& block) { return c >= block.first && c <= block.second; });
}

/// ASCII's symbols count too.
bool is_punctuation(char32_t c) {
  return category(c) >= UTF8PROC_CATEGORY_PC && category(c) <= (c < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
}

}  // namespace

std::string cleaned(std::string_view text, bool isolate_ideographs) {
  std::u32string kept;
  for (char32_t c : code_points(text)) {
    if (isolate_ideographs && is_ideograph(c)) {
      kept.append({' ', c, ' '});
    } else if (!is_dropped(c)) {
      kept += c;
    }
  }
  return to_utf8(kept);
}

WordPiece::WordPiece(const std::vector<std::string>& pieces, int64_t unknown) : unknown_(unknown) {
  for (int64_t id = 0; const std::string& piece : pieces) ids_[code_points(piece)] = id++;
}

void WordPiece::cut(std::string_view text, std::vector<int64_t>& ids) const {
  std::u32string word;
  for (char32_t c : code_points(text) + U' ') {
    if (!is_space(c) && !is_punctuation(c)) {
      word += c;
      continue;
    }
    cut_word(word, ids);
    word.clear();
    if (!is_space(c)) cut_word({&c, 1}, ids);
  }
}

/// A word that cannot be covered is unknown as a whole.
void WordPiece::cut_word(std::u32string_view word, std::vector<int64_t>& ids) const {
  const size_t before = ids.size();
  for (size_t at = 0; at < word.size();) {
    const size_t mark = at == 0 ? 0 : 2;
    std::u32string piece = std::u32string(mark, '#').append(word.size() > longest_split_word ? U"" : word.substr(at));
    while (piece.size() > mark && !ids_.contains(piece)) piece.pop_back();
    if (piece.size() == mark) {
      ids.resize(before);
      return ids.push_back(unknown_);
    }
    ids.push_back(ids_.at(piece));
    at += piece.size() - mark;
  }
}

}  // namespace reel::text
