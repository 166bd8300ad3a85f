#pragma once

#include <reel/models/text/tokenizer.h>

#include <map>

namespace reel::text {

/// All that a pretrained tokenizer is, whichever files it came from.
struct Description {
  std::string family;  ///< "bert" for WordPiece; "albert" or "t5" for SentencePiece
  bool lowercase = false, strip_accents = false;
  bool isolate_ideographs = true;  ///< of WordPiece

  std::vector<std::string> pieces{};  ///< by id
  std::vector<double> scores{};       ///< of SentencePiece's
  std::string normalizer{};           ///< a SentencePiece model, of which only the table of characters matters

  /// Tokens that are found whole, before the text is cut: as it was given, or once it is normalized.
  std::map<std::string, int64_t> literal{}, normalized{};

  bool truncates_start = false;
};

std::unique_ptr<Tokenizer> make_pretrained(Description description);

/// From what its `contents` gave.
std::unique_ptr<Tokenizer> load_pretrained(std::string_view bytes);

}  // namespace reel::text
