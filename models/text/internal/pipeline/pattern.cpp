#include <reel/models/text/internal/pipeline/pattern.h>
#include <reel/models/text/internal/unicode.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>

namespace reel::text::pipeline {
namespace {

/// PCRE2's steps for one match. The families' patterns take a few for each byte, and one that backtracks without end
/// is stopped by these.
constexpr size_t steps_for_any_match = 10'000;
constexpr size_t steps_per_byte = 32;

constexpr std::string_view general_categories =
    "L Lu Ll Lt Lm Lo M Mn Mc Me N Nd Nl No P Pc Pd Ps Pe Pi Pf Po S Sm Sc Sk So Z Zs Zl Zp C Cc Cf Co Cn";

/// Rewrites a pattern for PCRE2. It passes only the constructs that are known to mean the same in both libraries.
class Translation {
 public:
  explicit Translation(std::string_view source) : source_(source), rest_(source) {
    while (!rest_.empty()) {
      if (rest_[0] == '\\') {
        take_escape();
      } else if (is_in_class_) {
        take_in_class();
      } else {
        take_outside_class();
      }
    }
  }

  const std::string& result() const { return result_; }

 private:
  [[noreturn]] void refuse(size_t size) const {
    throw Error("Reel lacks '{}' in the pattern {}", mended(rest_.substr(0, size)), source_);
  }

  void keep(size_t size) {
    result_ += rest_.substr(0, size);
    rest_.remove_prefix(size);
  }

  char next(size_t ahead) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }

  void take_escape() {
    constexpr std::string_view same_in_both = R"(dDrntfAz !"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)";
    const char letter = next(1);
    if (letter == 's' || letter == 'S') {
      result_ += letter == 's' ? "\\p{White_Space}" : "\\P{White_Space}";  // PCRE2's \s has U+180E too
      rest_.remove_prefix(2);
    } else if (letter == 'p' || letter == 'P') {
      take_property();
    } else if (same_in_both.find(letter) != std::string_view::npos) {
      keep(2);
    } else {
      refuse(2);
    }
  }

  /// The libraries differ on scripts, such as \p{Han}, and on any property where case is ignored.
  void take_property() {
    constexpr size_t before_name = 3;
    const size_t close = rest_.find('}');
    if (next(2) != '{' || close == std::string_view::npos) refuse(before_name);
    const bool ignores_case = std::ranges::count(open_groups_, "(?i:") > 0;
    if (ignores_case || !is_among(rest_.substr(before_name, close - before_name), general_categories)) {
      refuse(close + 1);
    }
    keep(close + 1);
  }

  /// Only Oniguruma nests and intersects classes.
  void take_in_class() {
    if (rest_[0] == '[' || rest_.starts_with("&&")) refuse(2);
    is_in_class_ = rest_[0] != ']';
    keep(1);
  }

  void take_outside_class() {
    switch (rest_[0]) {
      case '^':
      case '$':
        refuse(1);
      case '[':
        return open_class();
      case '(':
        return open_group();
      case ')':
        return close_group();
      case '{':
        return take_count();
      default:
        return keep(1);
    }
  }

  void open_class() {
    const size_t size = next(1) == '^' ? 2 : 1;
    if (next(size) == ']') refuse(size + 1);
    is_in_class_ = true;
    keep(size);
  }

  void open_group() {
    std::string_view opening = "(";
    for (const std::string_view known : {"(?:", "(?i:", "(?=", "(?!"}) {
      if (rest_.starts_with(known)) opening = known;
    }
    if (opening == "(" && (next(1) == '?' || next(1) == '*')) refuse(4);
    open_groups_.push_back(opening);
    keep(opening.size());
  }

  /// A repeated group can take exponential time.
  void close_group() {
    if (next(1) == '*' || next(1) == '+' || next(1) == '{') refuse(2);
    if (!open_groups_.empty()) open_groups_.pop_back();
    keep(1);
  }

  /// The libraries differ on {,3}, {1,3}+ and {3}?.
  void take_count() {
    const size_t close = rest_.find_first_not_of("0123456789,", 1);
    if (next(close) != '}' || close == 1 || next(1) == ',') refuse(std::min(close, rest_.size()) + 1);
    if (next(close + 1) == '+' || next(close + 1) == '?') refuse(close + 2);
    keep(close + 1);
  }

  std::string_view source_;
  std::string_view rest_;
  std::string result_;
  std::vector<std::string_view> open_groups_;
  bool is_in_class_ = false;
};

std::string pcre_message(int code) {
  constexpr size_t longest_message = 256;
  std::array<PCRE2_UCHAR, longest_message> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

template <class T>
Owned<T> owned(T* object, void (*release)(T*)) {
  if (!object) throw std::bad_alloc();
  return {object, release};
}

Owned<pcre2_code> compile_pattern(const std::string& source) {
  const std::string translated = Translation(source).result();
  const auto context = owned(pcre2_compile_context_create(nullptr), pcre2_compile_context_free);
  pcre2_set_newline(context.get(), PCRE2_NEWLINE_LF);
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* compiled = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(translated.data()), translated.size(),
                                       PCRE2_UTF | PCRE2_UCP, &error, &offset, context.get());
  if (!compiled) throw Error("the pattern {} is wrong: {}", source, pcre_message(error));
  auto code = owned(compiled, pcre2_code_free);

  uint32_t matches_nothing = 0;
  pcre2_pattern_info(code.get(), PCRE2_INFO_MATCHEMPTY, &matches_nothing);
  if (matches_nothing != 0) throw Error("Reel lacks patterns that can match an empty text, as {} can", source);
  pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);  // where this fails, the interpreter runs
  return code;
}

}  // namespace

struct Pattern::Compiled {
  Owned<pcre2_code> code;
};

Pattern::Pattern(const Json& json) {
  const bool is_regex = json.contains("Regex");
  source_ = text_of(json, is_regex ? "Regex" : "String");
  if (source_.empty() || source_.size() > longest_pattern) {
    throw Error("a pattern has {} bytes, but must have from 1 to {}", source_.size(), longest_pattern);
  }
  if (is_regex) compiled_ = std::make_shared<Compiled>(Compiled{compile_pattern(source_)});
}

std::vector<Pattern::Span> Pattern::matches(std::string_view text) const {
  std::vector<Span> spans;
  if (!compiled_) {
    for (size_t at = text.find(source_); at != std::string_view::npos; at = text.find(source_, spans.back().end)) {
      spans.push_back({at, at + source_.size()});
    }
    return spans;
  }
  const auto match = owned(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const auto context = owned(pcre2_match_context_create(nullptr), pcre2_match_context_free);
  pcre2_set_match_limit(context.get(), std::min<size_t>(steps_for_any_match + steps_per_byte * text.size(), INT32_MAX));
  for (size_t at = 0; at < text.size(); at = spans.back().end) {
    // With the check of UTF-8, each match would read all the rest of the text.
    const int status = pcre2_match(compiled_->code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), at,
                                   PCRE2_NO_UTF_CHECK, match.get(), context.get());
    if (status == PCRE2_ERROR_NOMATCH) break;
    if (status < 0) throw Error("the pattern {} fails on this text: {}", source_, pcre_message(status));
    const PCRE2_SIZE* offsets = pcre2_get_ovector_pointer(match.get());
    spans.push_back({offsets[0], offsets[1]});
  }
  return spans;
}

}  // namespace reel::text::pipeline
