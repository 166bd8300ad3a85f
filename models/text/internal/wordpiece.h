#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

// BERT's way of cutting text (Devlin et al. 2019).
namespace reel::text {

/// Without control characters and U+FFFD, and perhaps with spaces around each Chinese character.
std::string cleaned(std::string_view text, bool isolate_ideographs);

class WordPiece {
 public:
  WordPiece(const std::vector<std::string>& pieces, int64_t unknown);

  /// Splits at whitespace and around punctuation, and covers each word with its longest pieces, from the left.
  void cut(std::string_view text, std::vector<int64_t>& ids) const;

 private:
  void cut_word(std::u32string_view word, std::vector<int64_t>& ids) const;

  std::unordered_map<std::u32string, int64_t> ids_;
  int64_t unknown_;
};

}  // namespace reel::text
