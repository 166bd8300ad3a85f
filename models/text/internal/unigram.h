#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace reel::text {

/// Cuts a word into the pieces with the greatest sum of scores (Kudo 2018). SentencePiece does the same, but breaks a
/// tie, such as "6 66" against "66 6", by its rounding in f32. This breaks it as Hugging Face's tokenizers do.
class Unigram {
 public:
  /// It keeps references to both lists.
  Unigram(const std::vector<std::string>& pieces, const std::vector<double>& scores, int64_t unknown);

  /// A run of characters that no piece covers is one unknown token.
  void cut(std::string_view word, std::vector<int64_t>& ids) const;

 private:
  std::unordered_map<std::string_view, int64_t> ids_;
  const std::vector<double>& scores_;
  int64_t unknown_;
  double unknown_score_ = 0;
  size_t longest_ = 0;
};

}  // namespace reel::text
