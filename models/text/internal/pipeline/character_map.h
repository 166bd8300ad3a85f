#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reel::text::pipeline {

/// The Precompiled normalizer: SentencePiece's table of replacements, applied as Hugging Face's tokenizers apply it.
class CharacterMap {
 public:
  /// The table is the size of a double-array trie, that trie, and the replacements, each of which ends with NUL.
  explicit CharacterMap(std::string_view table);

  std::string operator()(std::string_view text) const;

 private:
  uint32_t unit(size_t at) const;

  /// For the shortest start of `text` that has one.
  std::optional<std::string_view> replacement(std::string_view text) const;

  void append_grapheme(std::string_view grapheme, std::string& result) const;

  std::vector<uint32_t> units_;
  std::string replacements_;
};

/// tokenizer.json holds the table in base 64.
std::string from_base64(std::string_view text);
std::string to_base64(std::string_view bytes);

}  // namespace reel::text::pipeline
