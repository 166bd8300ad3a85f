#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace reel::text::pipeline {

/// What transformers takes from a SentencePiece model. The library does not give out the table of characters or the
/// user's pieces, so this reads the protocol buffer itself.
struct SentencePieceFile {
  struct Piece {
    std::string text;
    float score = 0;
    bool is_control = false;
    bool is_user_defined = false;
  };

  explicit SentencePieceFile(std::string_view bytes);

  std::vector<Piece> pieces;
  std::string character_map;  ///< the table of a Precompiled normalizer, or nothing
};

}  // namespace reel::text::pipeline
