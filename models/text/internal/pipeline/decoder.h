#pragma once

#include <reel/models/text/internal/pipeline/clean_up.h>
#include <reel/models/text/internal/pipeline/steps.h>

#include <optional>

namespace reel::text::pipeline {

/// The stage that joins tokens into text. It takes these steps, each optional, in this order: Replace; one of
/// WordPiece, Metaspace, ByteLevel and ByteFallback; Fuse; and after Fuse, Strip. That order can be streamed.
class Decoder {
 public:
  /// How far one text has come.
  struct Progress {
    bool has_begun = false;
    std::string bytes;     ///< that are not yet known to be characters
    int64_t stripped = 0;  ///< from the start of the text
    bool is_past_start = false;
    CleanUp clean_up;
  };

  /// `cleans_up` is transformers' `clean_up_tokenization_spaces`.
  Decoder(const Json& json, bool cleans_up);

  /// What a token stands for in the middle of a text.
  std::string bytes_of(std::string_view token) const;

  /// Each gives the text that is now certain, as valid UTF-8.
  std::string add(std::string_view token, Progress& progress) const;
  std::string finish(Progress& progress) const;

 private:
  enum class Joining { with_spaces, plain, word_piece, metaspace, byte_level, byte_fallback };

  void take_replace(const Step& step);
  void take_joining(const Step& step);
  void take_strip(const Step& step);

  std::string after_replacements(std::string_view token) const;
  std::string unmarked(const std::string& token, bool is_first) const;
  std::string joined(const std::string& token, Progress& progress) const;
  std::string polished(std::string text, Progress& progress, bool is_last) const;

  std::vector<std::pair<std::string, std::string>> replacements_;
  Joining joining_;
  std::string mark_;                // WordPiece's "##", or Metaspace's sign for a space
  bool drops_first_marks_ = false;  // of Metaspace
  bool cleans_tokens_ = false;      // of WordPiece
  std::string stripped_;            // a character
  int64_t most_stripped_ = 0;
  bool cleans_up_;
};

/// The byte of a token such as <0x0A>.
std::optional<char> fallback_byte(std::string_view token);

}  // namespace reel::text::pipeline
