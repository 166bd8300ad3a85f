#include <reel/core/error.h>
#include <reel/models/text/internal/jinja/strings.h>
#include <reel/models/text/internal/unicode.h>

namespace reel::text::jinja {
namespace {

/// Decoding a byte takes about as long as searching this many.
constexpr size_t decoding_cost = 4;

bool is_continuation_byte(char byte) { return (byte & 0xC0) == 0x80; }

std::string_view last_character(std::string_view text) { return text.substr(head(text, text.size() - 1).size()); }

bool is_space_character(std::string_view character) { return is_space(code_points(character)[0]); }

template <class Drops>
std::string_view stripped_where(std::string_view text, Ends ends, const Drops& drops) {
  while (ends != Ends::right && !text.empty() && drops(first_character(text))) {
    text.remove_prefix(first_character(text).size());
  }
  while (ends != Ends::left && !text.empty() && drops(last_character(text))) {
    text.remove_suffix(last_character(text).size());
  }
  return text;
}

}  // namespace

std::string_view first_character(std::string_view text) {
  size_t size = 1;
  while (size < text.size() && is_continuation_byte(text[size])) ++size;
  return text.substr(0, size);
}

std::string_view without_leading_spaces(std::string_view text) {
  return stripped_where(text, Ends::left, is_space_character);
}

std::string_view without_trailing_spaces(std::string_view text) {
  return stripped_where(text, Ends::right, is_space_character);
}

std::string_view stripped(std::string_view text, Ends ends, const Value& characters, Heap& heap) {
  const bool drops_spaces = characters.kind == Value::Kind::none;
  if (!drops_spaces && characters.kind != Value::Kind::string) {
    throw Error("the characters to strip must be a string, not {}", describe(characters));
  }
  return stripped_where(text, ends, [&](std::string_view character) {
    heap.count_steps(1);
    if (drops_spaces) return is_space_character(character);
    return find_part(characters.text, character, heap) != std::string_view::npos;
  });
}

size_t find_part(std::string_view text, std::string_view part, Heap& heap) {
  // The standard search is quadratic at its worst, and could not be stopped. This one counts as it goes.
  for (size_t at = 0; at + part.size() <= text.size(); ++at) {
    size_t matched = 0;
    while (matched < part.size() && text[at + matched] == part[matched]) ++matched;
    heap.count_reading(matched + 1);
    if (matched == part.size()) return at;
  }
  return std::string_view::npos;
}

std::vector<Value> split_parts(std::string_view text, std::string_view separator, int64_t most, Heap& heap) {
  if (separator.empty()) throw Error("Reel cannot split at, or replace, an empty string");
  std::vector<Value> parts;
  while (std::ssize(parts) != most) {
    heap.count_steps(1);
    const size_t at = find_part(text, separator, heap);
    if (at == std::string_view::npos) break;
    append(parts, string_value(text.substr(0, at)));
    text.remove_prefix(at + separator.size());
  }
  append(parts, string_value(text));
  return parts;
}

std::u32string decoded(std::string_view text, Heap& heap) {
  heap.count_reading(text.size() * decoding_cost);
  return code_points(text);
}

}  // namespace reel::text::jinja
