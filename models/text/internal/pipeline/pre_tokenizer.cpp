#include <reel/models/text/internal/pipeline/byte_level.h>
#include <reel/models/text/internal/pipeline/pattern.h>
#include <reel/models/text/internal/pipeline/pre_tokenizer.h>
#include <reel/models/text/internal/unicode.h>
#include <utf8proc.h>

#include <set>

namespace reel::text::pipeline {
namespace {

using Cut = PreTokenizer::Cut;

constexpr auto gpt2_pattern = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

void add_word(std::string_view word, Strings& words) {
  if (!word.empty()) words.emplace_back(word);
}

/// What a character does to the words around it. A run of letters is a word, and so is a run of digits.
enum class Role { letter, digit, alone, gap };

Cut cut_by_roles(Role (*role_of)(char32_t)) {
  return [role_of](std::string_view text, bool, Strings& words) {
    Role last = Role::gap;
    while (!text.empty()) {
      const Character c = first_character(text);
      const Role role = role_of(c.code);
      if (role != Role::gap) {
        if (role != last || role == Role::alone) words.emplace_back();
        words.back() += text.substr(0, c.size);
      }
      last = role;
      text.remove_prefix(c.size);
    }
  };
}

Role role_between_spaces(char32_t c) { return is_white_space(c) ? Role::gap : Role::letter; }

Role role_with_single_digits(char32_t c) { return is_number(c) ? Role::alone : Role::letter; }

Role role_with_whole_numbers(char32_t c) { return is_number(c) ? Role::digit : Role::letter; }

/// BERT counts ASCII's symbols as punctuation too.
Role role_in_bert(char32_t c) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(c));
  const utf8proc_category_t last = c < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO;
  return category >= UTF8PROC_CATEGORY_PC && category <= last ? Role::alone : role_between_spaces(c);
}

/// Each match is a word, and so is the text between two.
void isolate_matches(const Pattern& pattern, std::string_view text, Strings& words) {
  size_t done = 0;
  for (const Pattern::Span& match : pattern.matches(text)) {
    add_word(text.substr(done, match.start - done), words);
    add_word(text.substr(match.start, match.end - match.start), words);
    done = match.end;
  }
  add_word(text.substr(done), words);
}

/// `invert` swaps the matches with the text between them, which changes nothing when both are words.
Cut split_cut(const Step& step) {
  step.allow("pattern behavior invert");
  if (text_of(step.options, "behavior") != "Isolated") step.refuse("behavior");
  const Pattern pattern(step.options.at("pattern"));
  return [pattern](std::string_view text, bool, Strings& words) { isolate_matches(pattern, text, words); };
}

Cut byte_level_cut(const Step& step) {
  step.allow("add_prefix_space trim_offsets use_regex");  // Reel gives no offsets
  const bool adds_space = flag(step.options, "add_prefix_space", true);
  const bool uses_pattern = flag(step.options, "use_regex", true);
  const Pattern pattern(Json{{"Regex", gpt2_pattern}});
  return [=](std::string_view given, bool, Strings& words) {
    const std::string text = (adds_space && !given.starts_with(' ') ? " " : "") + std::string(given);
    const size_t before = words.size();
    if (uses_pattern) {
      isolate_matches(pattern, text, words);
    } else {
      add_word(text, words);
    }
    for (size_t i = before; i < words.size(); ++i) words[i] = spelled_bytes(words[i]);
  };
}

Cut metaspace_cut(const Step& step, bool follows_a_step) {
  const Metaspace options(step);
  // "first" means at offset 0 of the text as it was given, and Reel keeps no offsets through other steps.
  if (options.scheme == "first" && follows_a_step) {
    throw Error("Reel lacks the pre-tokenizer Metaspace with prepend_scheme = \"first\" after another step");
  }
  const bool splits = flag(step.options, "split", true);
  return [=](std::string_view given, bool is_first, Strings& words) {
    std::string text = replaced(given, " ", options.mark);
    const bool is_marked = options.scheme == "always" || (options.scheme == "first" && is_first);
    if (is_marked && !text.starts_with(options.mark)) text.insert(0, options.mark);
    for (size_t start = 0; start < text.size();) {
      const size_t end = splits ? text.find(options.mark, start + 1) : std::string::npos;
      words.push_back(text.substr(start, end - start));
      start = end;
    }
  };
}

Cut pre_tokenizer_step(const Step& step, bool follows_a_step) {
  if (step.type == "Split") return split_cut(step);
  if (step.type == "ByteLevel") return byte_level_cut(step);
  if (step.type == "Metaspace") return metaspace_cut(step, follows_a_step);
  if (step.type == "Digits") {
    step.allow("individual_digits");
    const bool are_single = flag(step.options, "individual_digits", false);
    return cut_by_roles(are_single ? role_with_single_digits : role_with_whole_numbers);
  }
  if (step.type != "BertPreTokenizer" && step.type != "WhitespaceSplit") step.refuse();
  step.allow("");
  return cut_by_roles(step.type == "BertPreTokenizer" ? role_in_bert : role_between_spaces);
}

}  // namespace

Metaspace::Metaspace(const Step& step)
    : mark(text_of(step.options, "replacement", space_mark)),
      scheme(text_of(step.options, "prepend_scheme", "always")) {
  step.allow("replacement prepend_scheme split add_prefix_space str_rep");  // older files have the last two
  if (code_points(mark).size() != 1) step.refuse("replacement");
  if (scheme != "always" && scheme != "first" && scheme != "never") step.refuse("prepend_scheme");
  if (!flag(step.options, "add_prefix_space", true)) scheme = "never";
}

PreTokenizer::PreTokenizer(const Json& json, bool follows_normalizer) {
  std::set<std::string> seen;
  for (const Step& step : steps_of(json, "pre-tokenizer", "pretokenizers")) {
    // These two lengthen the text, and so could do it exponentially.
    const bool lengthens = step.type == "ByteLevel" || step.type == "Metaspace";
    if (lengthens && !seen.insert(step.type).second) throw Error("Reel lacks a second {} pre-tokenizer", step.type);
    steps_.push_back(pre_tokenizer_step(step, follows_normalizer || !steps_.empty()));
  }
}

Strings PreTokenizer::operator()(std::string_view text, bool is_first) const {
  Strings words;
  add_word(text, words);
  for (const Cut& cut : steps_) {
    Strings finer;
    for (const std::string& word : words) cut(word, is_first, finer);
    words = std::move(finer);
  }
  return words;
}

}  // namespace reel::text::pipeline
