#include <reel/core/error.h>
#include <reel/models/text/internal/unicode.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

namespace reel::text {
namespace {

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

/// Calls `use` on each code point, and returns whether all were well formed.
template <class Use>
bool for_each_code_point(std::string_view text, const Use& use) {
  for (utf8proc_int32_t c = 0; !text.empty();) {
    const utf8proc_ssize_t size = utf8proc_iterate(bytes_of(text), std::ssize(text), &c);
    if (size < 0) return false;
    use(static_cast<char32_t>(c));
    text.remove_prefix(size);
  }
  return true;
}

bool is_ascii(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](unsigned char c) { return c < 0x80; });
}

utf8proc_category_t category_of(char32_t c) { return utf8proc_category(static_cast<utf8proc_int32_t>(c)); }

bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

std::string normal_form(std::string_view text, utf8proc_option_t form) {
  if (is_ascii(text)) return std::string(text);
  utf8proc_uint8_t* result = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(bytes_of(text), std::ssize(text), &result, static_cast<utf8proc_option_t>(UTF8PROC_STABLE | form));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(result, std::free);
  if (size < 0) throw Error("the text is not UTF-8");
  return {result, result + size};
}

/// The bytes of the whitespace character that `text` starts with, or 0.
size_t leading_space(std::string_view text) {
  utf8proc_int32_t c = 0;
  const utf8proc_ssize_t size = utf8proc_iterate(bytes_of(text), std::ssize(text), &c);
  return size > 0 && is_space(static_cast<char32_t>(c)) ? size : 0;
}

}  // namespace

bool is_utf8(std::string_view bytes) {
  return is_ascii(bytes) || for_each_code_point(bytes, [](char32_t) {});
}

std::string nfc(std::string_view text) { return normal_form(text, UTF8PROC_COMPOSE); }

std::string nfd(std::string_view text) { return normal_form(text, UTF8PROC_DECOMPOSE); }

std::string without_accents(std::string_view text, bool compatible) {
  const auto form = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (compatible ? UTF8PROC_COMPAT : 0));
  std::u32string all = code_points(normal_form(text, form));
  std::erase_if(all, [&](char32_t c) {
    const utf8proc_category_t kind = category_of(c);
    return kind >= UTF8PROC_CATEGORY_MN && kind <= (compatible ? UTF8PROC_CATEGORY_ME : UTF8PROC_CATEGORY_MN);
  });
  return to_utf8(all);
}

std::string replaced(std::string_view text, std::string_view old, std::string_view with) {
  std::string result;
  for (size_t at = 0; !old.empty() && (at = text.find(old)) != std::string::npos; text.remove_prefix(at + old.size())) {
    result.append(text.substr(0, at)).append(with);
  }
  return result.append(text);
}

std::vector<std::string> split_at(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos; text.remove_prefix(end + 1)) {
    parts.emplace_back(text.substr(0, end));
  }
  parts.emplace_back(text);
  return parts;
}

bool is_among(std::string_view word, std::string_view list) {
  for (size_t at = list.find(word); !word.empty() && at != std::string_view::npos; at = list.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' ')) return true;
  }
  return false;
}

std::string lowercase(std::string_view text) {
  std::u32string all = code_points(text);
  for (char32_t& c : all) c = to_small_letter(c);
  return to_utf8(all);
}

std::string_view head(std::string_view text, size_t bytes) {
  constexpr size_t most_continuations = 3;  // more are no UTF-8
  const size_t least = bytes - std::min(bytes, most_continuations);
  while (bytes > least && bytes < text.size() && continues_character(text[bytes])) --bytes;
  return text.substr(0, bytes);
}

std::u32string code_points(std::string_view text) {
  std::u32string result;
  if (!for_each_code_point(text, [&](char32_t c) { result += c; })) throw Error("the text is not UTF-8");
  return result;
}

std::string to_utf8(std::u32string_view code_points) {
  std::string text;
  for (char32_t c : code_points) {
    std::array<utf8proc_uint8_t, 4> bytes{};
    const utf8proc_ssize_t size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(c), bytes.data());
    text.append(reinterpret_cast<const char*>(bytes.data()), size);
  }
  return text;
}

bool is_letter(char32_t c) { return category_of(c) >= UTF8PROC_CATEGORY_LU && category_of(c) <= UTF8PROC_CATEGORY_LO; }

bool is_capital(char32_t c) { return category_of(c) == UTF8PROC_CATEGORY_LU; }

bool is_small_letter(char32_t c) { return category_of(c) == UTF8PROC_CATEGORY_LL; }

char32_t to_capital(char32_t c) { return utf8proc_toupper(static_cast<utf8proc_int32_t>(c)); }

char32_t to_small_letter(char32_t c) { return utf8proc_tolower(static_cast<utf8proc_int32_t>(c)); }

bool is_han(char32_t c) {
  return (c >= 0x3400 && c <= 0x9FFF) || (c >= 0xF900 && c <= 0xFAFF) || (c >= 0x20000 && c <= 0x3FFFF);
}

bool is_kana(char32_t c) { return (c >= 0x3041 && c <= 0x30FF) || (c >= 0xFF66 && c <= 0xFF9F); }

bool is_hangul_syllable(char32_t c) { return c >= 0xAC00 && c <= 0xD7A3; }

bool is_of_unspaced_alphabet(char32_t c) { return (c >= 0x0E00 && c <= 0x109F) || (c >= 0x1780 && c <= 0x17FF); }

bool is_space(char32_t c) {
  const utf8proc_property_t& property = *utf8proc_get_property(static_cast<utf8proc_int32_t>(c));
  return property.category == UTF8PROC_CATEGORY_ZS || property.bidi_class == UTF8PROC_BIDI_CLASS_WS ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_B || property.bidi_class == UTF8PROC_BIDI_CLASS_S;
}

std::string trim(std::string_view text) {
  while (const size_t size = leading_space(text)) text.remove_prefix(size);
  while (!text.empty()) {
    const std::string_view rest = head(text, text.size() - 1);
    if (leading_space(text.substr(rest.size())) == 0) break;
    text = rest;
  }
  return std::string(text);
}

std::string fold_spaces(std::string_view text) {
  std::string folded;
  for (const std::string& word : words(text)) folded.append(folded.empty() ? "" : " ").append(word);
  return folded;
}

std::vector<std::string> words(std::string_view text) {
  std::vector<std::string> found(1);
  while (!text.empty()) {
    const size_t space = leading_space(text);
    if (space == 0) found.back() += text[0];
    if (space > 0 && !found.back().empty()) found.emplace_back();
    text.remove_prefix(std::max<size_t>(space, 1));
  }
  if (found.back().empty()) found.pop_back();
  return found;
}

}  // namespace reel::text
