#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace reel::text::jinja {

struct Token {
  enum class Kind {
    text,         ///< what stands between tags
    open_output,  ///< {{
    open_block,   ///< {%
    close,        ///< }} or %}
    name,
    string,  ///< without its quotes and escapes
    integer,
    symbol,
    end,
  };

  Kind kind;
  std::string text;
  int line;
};

/// The last token is `end`. Drops comments, and the whitespace that Jinja drops with `trim_blocks` and `lstrip_blocks`.
std::vector<Token> tokenize(std::string_view source);

/// Throws an Error that says where in the template the `problem` is.
[[noreturn]] void refuse_at(int line, std::string_view problem);

}  // namespace reel::text::jinja
