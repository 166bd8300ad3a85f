#pragma once

#include <reel/models/text/internal/pipeline/steps.h>
#include <reel/models/text/internal/pipeline/trie.h>

// The first stage: tokens that are found whole, before the rest of the text is cut.
namespace reel::text::pipeline {

struct AddedToken {
  std::string content;
  bool special = true;
  bool normalized = false;   ///< it is looked for after the normalizer has run, on it and on the text
  bool single_word = false;  ///< it does not match within a word
  bool lstrip = false;       ///< it takes the whitespace before it
  bool rstrip = false;       ///< and that after it
  int64_t id = -1;
};

/// From a string, which is a special token, or from an object. `special` is for an object that does not say.
AddedToken added_token_from(const Json& json, bool special);

class AddedTokens {
 public:
  /// An added token, or with an id of -1 the text between two.
  struct Part {
    std::string_view text;
    int64_t id = -1;
  };

  explicit AddedTokens(std::vector<AddedToken> tokens = {});

  /// Takes the leftmost token, and of those the longest. `text` is valid UTF-8. No part is empty.
  std::vector<Part> split(std::string_view text) const;

 private:
  std::vector<AddedToken> tokens_;
  Trie places_;  // in `tokens_`
};

}  // namespace reel::text::pipeline
