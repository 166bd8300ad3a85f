#pragma once

#include <reel/models/text/internal/pipeline/steps.h>

#include <functional>

namespace reel::text::pipeline {

/// The options that the Metaspace pre-tokenizer and decoder share.
struct Metaspace {
  explicit Metaspace(const Step& step);

  std::string mark;    ///< stands for a space
  std::string scheme;  ///< which parts of a text get a mark before them: "always", "first" or "never"
};

/// The stage that cuts text into words, which no token crosses.
class PreTokenizer {
 public:
  /// Appends the words of `text`. `is_first` says that nothing came before it.
  using Cut = std::function<void(std::string_view text, bool is_first, Strings& words)>;

  PreTokenizer(const Json& json, bool follows_normalizer);

  /// `text` is valid UTF-8. No word is empty.
  Strings operator()(std::string_view text, bool is_first) const;

 private:
  std::vector<Cut> steps_;
};

}  // namespace reel::text::pipeline
