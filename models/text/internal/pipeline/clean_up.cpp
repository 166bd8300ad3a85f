#include <reel/models/text/internal/pipeline/clean_up.h>
#include <reel/models/text/internal/unicode.h>

#include <algorithm>

namespace reel::text::pipeline {
namespace {

struct CleanUpRule {
  std::string_view old;
  std::string_view with;
};

/// Each applies to what those before it gave.
constexpr std::array<CleanUpRule, 10> clean_up_rules{{{" .", "."},
                                                      {" ?", "?"},
                                                      {" !", "!"},
                                                      {" ,", ","},
                                                      {" ' ", "'"},
                                                      {" n't", "n't"},
                                                      {" 'm", "'m"},
                                                      {" 's", "'s"},
                                                      {" 've", "'ve"},
                                                      {" 're", "'re"}}};

/// The size of the longest end of `text` that starts `old`, and is not part of a match already.
size_t unfinished_match(std::string_view text, std::string_view old) {
  for (size_t at = text.find(old); at != std::string_view::npos; at = text.find(old)) {
    text.remove_prefix(at + old.size());
  }
  size_t size = std::min(text.size(), old.size() - 1);
  while (!text.ends_with(old.substr(0, size))) --size;
  return size;
}

}  // namespace

std::string CleanUp::add(std::string piece, bool is_last) {
  static_assert(clean_up_rules.size() == rules);
  for (size_t i = 0; i < rules; ++i) {
    const CleanUpRule& rule = clean_up_rules[i];
    const std::string text = held_[i] + piece;
    const size_t ready = text.size() - (is_last ? 0 : unfinished_match(text, rule.old));
    held_[i] = text.substr(ready);
    piece = replaced(std::string_view(text).substr(0, ready), rule.old, rule.with);
  }
  return piece;
}

std::string cleaned_token(std::string token) {
  for (const CleanUpRule& rule : clean_up_rules) token = replaced(token, rule.old, rule.with);
  return replaced(token, " do not", " don't");
}

}  // namespace reel::text::pipeline
