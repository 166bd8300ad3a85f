#pragma once

#include <array>
#include <string>
#include <string_view>

// Taking out the spaces that tokenizing put before punctuation and English contractions.
namespace reel::text::pipeline {

/// transformers' `clean_up_tokenization_spaces`, for a text that comes in pieces.
class CleanUp {
 public:
  /// Holds back an end that may yet be part of a match, unless the piece is the last.
  std::string add(std::string piece, bool is_last);

 private:
  static constexpr size_t rules = 10;

  std::array<std::string, rules> held_;
};

/// The WordPiece decoder's own clean-up, which sees one token at a time.
std::string cleaned_token(std::string token);

}  // namespace reel::text::pipeline
