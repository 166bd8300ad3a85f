#include <reel/core/error.h>
#include <reel/models/text/internal/jinja/lexer.h>
#include <reel/models/text/internal/jinja/limits.h>
#include <reel/models/text/internal/jinja/strings.h>
#include <reel/models/text/internal/unicode.h>

#include <algorithm>
#include <charconv>

namespace reel::text::jinja {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::string_view name_characters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

bool starts_with_any(std::string_view text, std::string_view characters) {
  return !text.empty() && characters.find(text[0]) != std::string_view::npos;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : rest_(source) {}

  std::vector<Token> run() {
    while (!rest_.empty()) {
      read_text();
      if (skip("{#")) {
        skip_comment();
      } else if (skip("{{")) {
        read_tag(Token::Kind::open_output);
      } else if (skip("{%")) {
        read_tag(Token::Kind::open_block);
      }
    }
    add(Token::Kind::end, "");
    return std::move(tokens_);
  }

 private:
  void add(Token::Kind kind, std::string_view text) { tokens_.push_back({kind, std::string(text), line_}); }

  std::string_view take(size_t bytes) {
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(taken.size());
    line_ += static_cast<int>(std::count(taken.begin(), taken.end(), '\n'));
    if (!taken.empty()) at_line_start_ = taken.back() == '\n';
    return taken;
  }

  std::string_view take_all(std::string_view characters) { return take(rest_.find_first_not_of(characters)); }

  bool skip(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    take(start.size());
    return true;
  }

  /// Skips the `-` or `+` that may follow the opening of a tag. It has had its effect on the text before.
  void skip_sign() {
    if (starts_with_any(rest_, "-+")) take(1);
  }

  /// Reads up to the next tag.
  void read_text() {
    size_t end = rest_.find('{');
    while (end != std::string_view::npos && !starts_with_any(rest_.substr(end + 1), "{%#")) {
      end = rest_.find('{', end + 1);
    }
    std::string_view text = rest_.substr(0, end);
    if (end != std::string_view::npos) text = kept_before_tag(text, rest_.substr(end));
    if (!text.empty()) add(Token::Kind::text, text);
    take(end);
  }

  std::string_view kept_before_tag(std::string_view text, std::string_view tag) const {
    const std::string_view sign = tag.substr(2, 1);
    if (sign == "-") return without_trailing_spaces(text);
    if (sign == "+" || tag.starts_with("{{")) return text;

    // A block or a comment that is the first thing on its line loses its indentation.
    const size_t last_break = text.rfind('\n');
    if (last_break == std::string_view::npos && !at_line_start_) return text;
    const size_t line_start = last_break == std::string_view::npos ? 0 : last_break + 1;
    return without_leading_spaces(text.substr(line_start)).empty() ? text.substr(0, line_start) : text;
  }

  /// Skips the end of a tag if it is next, with the whitespace that goes with it.
  bool skip_closing(std::string_view closing) {
    const bool is_output = closing == "}}";
    if (skip(closing)) {
      if (!is_output) skip("\n");
      return true;
    }
    if (!starts_with_any(rest_, is_output ? "-" : "-+") || !rest_.substr(1).starts_with(closing)) return false;
    const std::string_view sign = take(1);
    take(closing.size());
    if (sign == "-") take(rest_.size() - without_leading_spaces(rest_).size());
    return true;
  }

  void skip_comment() {
    const int first_line = line_;
    skip_sign();
    while (!skip_closing("#}")) {
      if (rest_.empty()) refuse_at(first_line, "a comment has no end");
      take(1);
    }
  }

  void read_tag(Token::Kind opening) {
    const std::string_view closing = opening == Token::Kind::open_output ? "}}" : "%}";
    const int first_line = line_;
    add(opening, "");
    skip_sign();
    // Within braces, }} closes two dicts and not the tag.
    int braces = 0;
    while (true) {
      take_all(" \t\n");
      if (braces == 0 && skip_closing(closing)) break;
      if (rest_.empty()) refuse_at(first_line, fmt::format("a tag has no closing {}", closing));
      if (rest_[0] == '{') ++braces;
      if (rest_[0] == '}') --braces;
      read_token();
    }
    add(Token::Kind::close, closing);
  }

  void read_token() {
    constexpr std::string_view long_symbols = "== != <= >= // **";
    if (starts_with_any(rest_, decimal_digits)) {
      read_integer();
    } else if (starts_with_any(rest_, name_characters)) {
      const std::string_view name = take_all(name_characters);
      if (name.size() > max_name_bytes) refuse_at(line_, fmt::format("a name has more than {} bytes", max_name_bytes));
      add(Token::Kind::name, name);
    } else if (starts_with_any(rest_, "'\"")) {
      read_string();
    } else if (starts_with_any(rest_, "+-*/%~<>=!()[]{}.,:|")) {
      const bool is_long = is_among(rest_.substr(0, 2), long_symbols);
      add(Token::Kind::symbol, take(is_long ? 2 : 1));
    } else {
      refuse_at(line_, fmt::format("unexpected '{}' in a tag", first_character(rest_)));
    }
  }

  void read_integer() {
    const std::string_view digits = take_all(decimal_digits);
    const bool has_fraction = rest_.starts_with('.') && starts_with_any(rest_.substr(1), decimal_digits);
    const bool has_leading_zero = digits.size() > 1 && digits[0] == '0';
    if (has_fraction || has_leading_zero || starts_with_any(rest_, name_characters)) {
      refuse_at(line_, "Reel lacks numbers other than plain decimal integers");
    }
    add(Token::Kind::integer, digits);
  }

  void read_string() {
    const int first_line = line_;
    const std::string_view quote = take(1);
    std::string text;
    while (!skip(quote)) {
      if (rest_.empty()) refuse_at(first_line, "a string has no closing quote");
      if (skip("\\")) {
        text += read_escape();
      } else {
        text += take(1);
      }
    }
    add(Token::Kind::string, text);
  }

  /// What follows a backslash, as Python reads it.
  std::string read_escape() {
    constexpr std::string_view letters = "abfnrtv\\'\"";
    constexpr std::string_view meanings = "\a\b\f\n\r\t\v\\'\"";
    if (rest_.empty() || skip("\n")) return "";
    if (starts_with_any(rest_, letters)) return std::string(meanings.substr(letters.find(take(1)), 1));
    if (skip("x")) return read_code_point(2);
    if (skip("u")) return read_code_point(4);
    if (skip("U")) return read_code_point(8);
    // Jinja spells a character outside ASCII as an escape before it reads the escapes, and so garbles it here.
    const std::string_view next = first_character(rest_);
    if (next.size() > 1 || starts_with_any(next, "01234567N")) {
      refuse_at(line_, fmt::format("Reel lacks the escape \\{}", next));
    }
    return "\\";
  }

  std::string read_code_point(size_t length) {
    constexpr int hexadecimal = 16;
    constexpr uint32_t first_surrogate = 0xD800;
    constexpr uint32_t last_surrogate = 0xDFFF;
    constexpr uint32_t last_code_point = 0x10FFFF;
    const std::string_view digits = take(length);
    uint32_t code = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, hexadecimal).ptr;
    const bool is_whole = static_cast<size_t>(end - digits.data()) == length;
    if (!is_whole || code > last_code_point || (code >= first_surrogate && code <= last_surrogate)) {
      refuse_at(line_, "a hexadecimal escape stands for no character");
    }
    return to_utf8(std::u32string(1, code));
  }

  std::string_view rest_;
  int line_ = 1;
  bool at_line_start_ = true;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source) {
  if (source.size() > max_source_bytes) {
    throw Error("chat template: the source has {} bytes, and the limit is {}", source.size(), max_source_bytes);
  }
  if (!is_utf8(source)) throw Error("chat template: the source is not UTF-8");
  // Jinja reads every kind of line break as \n, and drops the one that ends the source.
  std::string plain = replaced(replaced(source, "\r\n", "\n"), "\r", "\n");
  if (plain.ends_with('\n')) plain.pop_back();
  return Lexer(plain).run();
}

void refuse_at(int line, std::string_view problem) { throw Error("chat template, line {}: {}", line, problem); }

}  // namespace reel::text::jinja
