#include <reel/models/text/internal/pipeline/character_map.h>
#include <reel/models/text/internal/pipeline/normalizer.h>
#include <reel/models/text/internal/pipeline/pattern.h>
#include <reel/models/text/internal/unicode.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>

namespace reel::text::pipeline {
namespace {

using Rewrite = Normalizer::Rewrite;

std::string without(std::string_view text, bool (*is_dropped)(char32_t)) {
  std::u32string all = code_points(text);
  std::erase_if(all, is_dropped);
  return to_utf8(all);
}

std::string without_marks(std::string_view text) { return without(text, is_mark); }

/// İ is the one letter whose small form is two code points.
std::string full_lowercase(std::string_view text) { return lowercase(replaced(text, "\u0130", "i\u0307")); }

bool is_nonspacing_mark(char32_t c) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(c)) == UTF8PROC_CATEGORY_MN;
}

bool is_noise_to_bert(char32_t c) {
  if (c == '\t' || c == '\n' || c == '\r') return false;
  const utf8proc_category_t kind = utf8proc_category(static_cast<utf8proc_int32_t>(c));
  return c == 0xFFFD || kind == UTF8PROC_CATEGORY_CC || kind == UTF8PROC_CATEGORY_CF || kind == UTF8PROC_CATEGORY_CO;
}

bool is_ideograph_to_bert(char32_t c) {
  constexpr std::array<std::pair<char32_t, char32_t>, 7> blocks{{{0x3400, 0x4DBF},
                                                                 {0x4E00, 0x9FFF},
                                                                 {0xF900, 0xFAFF},
                                                                 {0x20000, 0x2A6DF},
                                                                 {0x2A700, 0x2B81F},
                                                                 {0x2B920, 0x2CEAF},
                                                                 {0x2F800, 0x2FA1F}}};
  return std::ranges::any_of(blocks, [c](const auto& block) { return c >= block.first && c <= block.second; });
}

/// Devlin et al. 2019.
Rewrite bert_normalizer(const Step& step) {
  step.allow("clean_text handle_chinese_chars strip_accents lowercase");
  const bool cleans = flag(step.options, "clean_text", true);
  const bool isolates_ideographs = flag(step.options, "handle_chinese_chars", true);
  const bool lowers = flag(step.options, "lowercase", true);
  const bool strips_accents = flag(step.options, "strip_accents", lowers);
  return [=](std::string_view text) {
    std::u32string kept;
    for (const char32_t c : code_points(text)) {
      if (cleans && is_noise_to_bert(c)) continue;
      if (isolates_ideographs && is_ideograph_to_bert(c)) {
        kept.append({' ', c, ' '});
      } else {
        kept += cleans && is_white_space(c) ? U' ' : c;
      }
    }
    std::string result = to_utf8(kept);
    if (strips_accents) result = without(nfd(result), is_nonspacing_mark);
    return lowers ? full_lowercase(result) : result;
  };
}

std::string inserted_text(const Step& step, const std::string& option) {
  std::string text = step.options.at(option);
  if (text.size() > longest_replacement) {
    throw Error("the normalizer {} inserts {} bytes, past the limit of {}", step.type, text.size(),
                longest_replacement);
  }
  return text;
}

Rewrite replace_normalizer(const Step& step) {
  step.allow("pattern content");
  const Pattern pattern(step.options.at("pattern"));
  const std::string content = inserted_text(step, "content");
  return [=](std::string_view text) {
    std::string result;
    size_t done = 0;
    for (const Pattern::Span& match : pattern.matches(text)) {
      result.append(text.substr(done, match.start - done)).append(content);
      done = match.end;
    }
    return result.append(text.substr(done));
  };
}

Rewrite prepend_normalizer(const Step& step) {
  step.allow("prepend");
  const std::string prefix = inserted_text(step, "prepend");
  return [=](std::string_view text) { return text.empty() ? std::string() : prefix + std::string(text); };
}

Rewrite strip_normalizer(const Step& step) {
  step.allow("strip_left strip_right");
  const bool left = flag(step.options, "strip_left", true);
  const bool right = flag(step.options, "strip_right", true);
  return [=](std::string_view text) {
    if (left) text.remove_prefix(leading_white_space(text));
    if (right) text.remove_suffix(trailing_white_space(text));
    return std::string(text);
  };
}

Rewrite normalizer_step(const Step& step) {
  if (step.type == "BertNormalizer") return bert_normalizer(step);
  if (step.type == "Replace") return replace_normalizer(step);
  if (step.type == "Prepend") return prepend_normalizer(step);
  if (step.type == "Strip") return strip_normalizer(step);
  if (step.type == "Precompiled") {
    step.allow("precompiled_charsmap");
    return CharacterMap(from_base64(text_of(step.options, "precompiled_charsmap")));
  }
  const std::map<std::string, std::string (*)(std::string_view)> without_options{{"NFC", nfc},
                                                                                 {"NFD", nfd},
                                                                                 {"NFKC", nfkc},
                                                                                 {"NFKD", nfkd},
                                                                                 {"Lowercase", full_lowercase},
                                                                                 {"StripAccents", without_marks}};
  if (!without_options.contains(step.type)) step.refuse();
  step.allow("");
  return without_options.at(step.type);
}

}  // namespace

Normalizer::Normalizer(const Json& json) {
  for (const Step& step : steps_of(json, "normalizer", "normalizers")) steps_.push_back(normalizer_step(step));
}

std::string Normalizer::operator()(std::string_view text) const {
  std::string result(text);
  for (const Rewrite& step : steps_) {
    result = step(result);
    if (result.size() > most_growth * text.size() + longest_replacement) {
      throw Error("the normalizer makes {} bytes of {}, past the limit of {} times as many", result.size(), text.size(),
                  most_growth);
    }
  }
  return result;
}

}  // namespace reel::text::pipeline
