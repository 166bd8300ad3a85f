#include <reel/models/text/internal/pipeline/added_tokens.h>
#include <reel/models/text/internal/unicode.h>
#include <utf8proc.h>

#include <algorithm>

namespace reel::text::pipeline {
namespace {

/// \w of Unicode's standard for regular expressions (UTS 18).
bool is_word_character(char32_t c) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(c));
  const bool is_joiner = c == 0x200C || c == 0x200D;
  const bool is_enclosed_letter = (c >= 0x24B6 && c <= 0x24E9) || (c >= 0x1F130 && c <= 0x1F149) ||
                                  (c >= 0x1F150 && c <= 0x1F169) || (c >= 0x1F170 && c <= 0x1F189);
  return is_letter(c) || is_mark(c) || is_joiner || is_enclosed_letter || category == UTF8PROC_CATEGORY_ND ||
         category == UTF8PROC_CATEGORY_NL || category == UTF8PROC_CATEGORY_PC;
}

bool touches_a_word(std::string_view before, std::string_view after) {
  return (!before.empty() && is_word_character(last_character(before).code)) ||
         (!after.empty() && is_word_character(first_character(after).code));
}

}  // namespace

AddedToken added_token_from(const Json& json, bool special) {
  if (json.is_string()) return {json.get<std::string>()};
  const Step step{"added token", json.at("content"), json};
  step.allow("id content special normalized single_word lstrip rstrip __type");
  special = flag(json, "special", special);
  return {.content = step.type,
          .special = special,
          .normalized = flag(json, "normalized", !special),
          .single_word = flag(json, "single_word", false),
          .lstrip = flag(json, "lstrip", false),
          .rstrip = flag(json, "rstrip", false)};
}

AddedTokens::AddedTokens(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::vector<Trie::Entry> entries;
  entries.reserve(tokens_.size());
  for (const AddedToken& token : tokens_) entries.push_back({token.content, std::ssize(entries)});
  places_ = Trie(std::move(entries));
}

std::vector<AddedTokens::Part> AddedTokens::split(std::string_view text) const {
  std::vector<Part> parts;
  size_t done = 0;
  size_t end_of_spaces = 0;  // so that a run of tokens that are whitespace is read once
  for (size_t at = 0; !tokens_.empty() && at < text.size();) {
    const Trie::Match match = places_.longest_match(text.substr(at));
    size_t start = at;
    at += std::max<size_t>(match.size, 1);
    if (match.size == 0) continue;

    const AddedToken& token = tokens_[match.id];
    if (token.single_word && touches_a_word(text.substr(0, start), text.substr(at))) continue;
    if (token.lstrip && start > done) start -= trailing_white_space(text.substr(done, start - done));
    if (start > done) parts.push_back({text.substr(done, start - done)});
    parts.push_back({token.content, token.id});
    if (token.rstrip && end_of_spaces < at) end_of_spaces = at + leading_white_space(text.substr(at));
    done = token.rstrip ? end_of_spaces : at;
  }
  if (done < text.size()) parts.push_back({text.substr(done)});
  return parts;
}

}  // namespace reel::text::pipeline
