#pragma once

#include <reel/models/text/internal/pipeline/steps.h>

#include <memory>

namespace reel::text::pipeline {

/// A regular expression or a literal string. tokenizer.json has its patterns in Oniguruma's syntax, and they run on
/// PCRE2, so whatever the two read differently is translated or refused.
class Pattern {
 public:
  struct Span {
    size_t start = 0;
    size_t end = 0;
  };

  /// From {"Regex": "..."} or {"String": "..."}.
  explicit Pattern(const Json& json);

  /// From the left, and never empty. `text` is valid UTF-8.
  std::vector<Span> matches(std::string_view text) const;

 private:
  struct Compiled;

  std::string source_;
  std::shared_ptr<const Compiled> compiled_;  // none for a literal
};

}  // namespace reel::text::pipeline
