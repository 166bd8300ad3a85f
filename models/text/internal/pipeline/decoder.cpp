#include <reel/models/text/internal/pipeline/byte_level.h>
#include <reel/models/text/internal/pipeline/decoder.h>
#include <reel/models/text/internal/pipeline/pre_tokenizer.h>
#include <reel/models/text/internal/unicode.h>

#include <charconv>

namespace reel::text::pipeline {
namespace {

/// A run of fallback bytes is text only if all of it is. Otherwise each of its bytes is U+FFFD.
std::string text_of_run(const std::string& bytes) {
  if (is_utf8(bytes)) return bytes;
  std::string text;
  for (size_t i = 0; i < bytes.size(); ++i) text += replacement_character;
  return text;
}

}  // namespace

std::optional<char> fallback_byte(std::string_view token) {
  constexpr std::string_view example = "<0x0A>";
  if (token.size() != example.size() || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  const std::string_view digits = token.substr(3, 2);
  unsigned char byte = 0;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, byte, 16).ptr != end) return std::nullopt;
  return static_cast<char>(byte);
}

Decoder::Decoder(const Json& json, bool cleans_up)
    : joining_(json.is_null() ? Joining::with_spaces : Joining::plain), cleans_up_(cleans_up) {
  const std::vector<Step> steps = steps_of(json, "decoder", "decoders");
  size_t at = 0;
  const auto next_is = [&](std::string_view types) { return at < steps.size() && is_among(steps[at].type, types); };
  while (next_is("Replace")) take_replace(steps[at++]);
  if (next_is("WordPiece Metaspace ByteLevel ByteFallback")) take_joining(steps[at++]);
  if (next_is("Fuse")) {
    steps[at++].allow("");
    if (next_is("Strip")) take_strip(steps[at++]);
  }
  if (next_is("Replace WordPiece Metaspace ByteLevel ByteFallback Fuse Strip")) {
    throw Error("Reel lacks the decoder {} as step {} of this sequence", steps[at].type, at + 1);
  }
  if (at < steps.size()) steps[at].refuse();
}

void Decoder::take_replace(const Step& step) {
  step.allow("pattern content");
  const std::string old = text_of(step.options.at("pattern"), "String");
  const std::string content = step.options.at("content");
  if (old.empty()) step.refuse("pattern");
  if (content.size() > old.size()) step.refuse("content");  // a row of such steps could grow exponentially
  replacements_.emplace_back(old, content);
}

void Decoder::take_joining(const Step& step) {
  if (step.type == "WordPiece") {
    step.allow("prefix cleanup");
    joining_ = Joining::word_piece;
    mark_ = text_of(step.options, "prefix", "##");
    cleans_tokens_ = flag(step.options, "cleanup", true);
  } else if (step.type == "Metaspace") {
    const Metaspace options(step);
    joining_ = Joining::metaspace;
    mark_ = options.mark;
    drops_first_marks_ = options.scheme != "never";
  } else if (step.type == "ByteLevel") {
    step.allow("add_prefix_space trim_offsets use_regex");  // none of them matters to decoding
    joining_ = Joining::byte_level;
  } else {
    step.allow("");
    joining_ = Joining::byte_fallback;
  }
}

void Decoder::take_strip(const Step& step) {
  step.allow("content start stop");
  stripped_ = text_of(step.options, "content");
  most_stripped_ = id_from(step.options.at("start"));
  if (code_points(stripped_).size() != 1) step.refuse("content");
  if (member(step.options, "stop") != 0) step.refuse("stop");
}

std::string Decoder::after_replacements(std::string_view token) const {
  std::string text(token);
  for (const auto& [old, content] : replacements_) text = replaced(text, old, content);
  return text;
}

std::string Decoder::unmarked(const std::string& token, bool is_first) const {
  switch (joining_) {
    case Joining::with_spaces:
      return is_first ? token : ' ' + token;
    case Joining::word_piece:
      if (is_first) return token;
      return token.starts_with(mark_) ? token.substr(mark_.size()) : ' ' + token;
    case Joining::metaspace:
      return replaced(token, mark_, is_first && drops_first_marks_ ? "" : " ");
    case Joining::byte_level:
      return bytes_spelled_by(token);
    case Joining::byte_fallback:
      if (const std::optional<char> byte = fallback_byte(token)) return {*byte};
      return token;
    case Joining::plain:
      break;
  }
  return token;
}

std::string Decoder::bytes_of(std::string_view token) const { return unmarked(after_replacements(token), false); }

std::string Decoder::joined(const std::string& token, Progress& progress) const {
  const bool is_first = !std::exchange(progress.has_begun, true);
  const std::string bytes = unmarked(token, is_first);
  if (joining_ == Joining::byte_level) {
    const std::string all = progress.bytes + bytes;
    const size_t ready = all.size() - unfinished_bytes(all);
    progress.bytes = all.substr(ready);
    return mended(std::string_view(all).substr(0, ready));
  }
  if (joining_ == Joining::byte_fallback) {
    if (!fallback_byte(token)) return text_of_run(std::exchange(progress.bytes, {})) + bytes;
    progress.bytes += bytes;
    return {};
  }
  return cleans_tokens_ ? cleaned_token(bytes) : bytes;
}

/// The steps that work on the whole text: Strip, and the clean-up.
std::string Decoder::polished(std::string text, Progress& progress, bool is_last) const {
  while (!progress.is_past_start && !text.empty()) {
    progress.is_past_start = progress.stripped == most_stripped_ || !text.starts_with(stripped_);
    if (progress.is_past_start) break;
    text.erase(0, stripped_.size());
    ++progress.stripped;
  }
  return cleans_up_ ? progress.clean_up.add(std::move(text), is_last) : text;
}

std::string Decoder::add(std::string_view token, Progress& progress) const {
  return polished(joined(after_replacements(token), progress), progress, false);
}

std::string Decoder::finish(Progress& progress) const {
  const std::string rest = std::exchange(progress.bytes, {});
  return polished(joining_ == Joining::byte_fallback ? text_of_run(rest) : mended(rest), progress, true);
}

}  // namespace reel::text::pipeline
