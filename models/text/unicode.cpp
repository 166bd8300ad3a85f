#include <reel/core/error.h>
#include <reel/models/text/internal/unicode.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>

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

/// The size of the character that a byte starts, or 1 if it starts none.
size_t announced_size(unsigned char byte) {
  if (byte < 0xC2 || byte > 0xF4) return 1;
  if (byte < 0xE0) return 2;
  return byte < 0xF0 ? 3 : 4;
}

/// The size of the longest start of `bytes` that could begin a character, and at least 1.
size_t well_formed_start(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  size_t size = 1;
  while (size < announced_size(lead) && size < bytes.size() && continues_character(bytes[size])) ++size;
  if (size == 1) return 1;
  // These second bytes would give an overlong form, a surrogate or a code point past U+10FFFF.
  const auto second = static_cast<unsigned char>(bytes[1]);
  const bool is_too_low = (lead == 0xE0 && second < 0xA0) || (lead == 0xF0 && second < 0x90);
  const bool is_too_high = (lead == 0xED && second > 0x9F) || (lead == 0xF4 && second > 0x8F);
  return is_too_low || is_too_high ? 1 : size;
}

/// Sorts each run of accents by combining class. utf8proc's own sort is quadratic in the length of a run.
void order_accents(std::vector<utf8proc_int32_t>& all) {
  const auto class_of = [](utf8proc_int32_t c) { return utf8proc_get_property(c)->combining_class; };
  for (auto run = all.begin(); run != all.end();) {
    const auto end = std::find_if(run + 1, all.end(), [&](utf8proc_int32_t c) { return class_of(c) == 0; });
    if (!std::ranges::is_sorted(run, end, {}, class_of)) std::ranges::stable_sort(run, end, {}, class_of);
    run = end;
  }
}

std::string normal_form(std::string_view text, int form) {
  if (is_ascii(text)) return std::string(text);
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | form);
  constexpr size_t longest_decomposition = 18;  // of U+FDFA
  std::vector<utf8proc_int32_t> all;
  for (char32_t c : code_points(text)) {
    std::array<utf8proc_int32_t, longest_decomposition> parts{};
    const utf8proc_ssize_t count =
        utf8proc_decompose_char(static_cast<utf8proc_int32_t>(c), parts.data(), parts.size(), options, nullptr);
    all.insert(all.end(), parts.begin(), parts.begin() + std::clamp<utf8proc_ssize_t>(count, 0, parts.size()));
  }
  order_accents(all);
  const utf8proc_ssize_t count = utf8proc_normalize_utf32(all.data(), std::ssize(all), options);
  return to_utf8(std::u32string(all.begin(), all.begin() + count));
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

std::string nfkc(std::string_view text) { return normal_form(text, UTF8PROC_COMPOSE | UTF8PROC_COMPAT); }

std::string nfkd(std::string_view text) { return normal_form(text, UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT); }

std::string mended(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const std::string_view start = bytes.substr(0, well_formed_start(bytes));
    text += is_utf8(start) ? start : replacement_character;
    bytes.remove_prefix(start.size());
  }
  return text;
}

size_t unfinished_bytes(std::string_view bytes) {
  constexpr size_t most_unfinished = 3;
  for (size_t count = 1; count <= std::min(most_unfinished, bytes.size()); ++count) {
    const char byte = bytes[bytes.size() - count];
    if (!continues_character(byte)) return count < announced_size(byte) ? count : 0;
  }
  return 0;
}

Character first_character(std::string_view text) {
  utf8proc_int32_t c = 0;
  const utf8proc_ssize_t size = utf8proc_iterate(bytes_of(text), std::ssize(text), &c);
  if (size <= 0) throw Error("the text is not UTF-8");
  return {static_cast<char32_t>(c), static_cast<size_t>(size)};
}

Character last_character(std::string_view text) {
  return first_character(text.substr(head(text, text.size() - 1).size()));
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

bool is_number(char32_t c) { return category_of(c) >= UTF8PROC_CATEGORY_ND && category_of(c) <= UTF8PROC_CATEGORY_NO; }

bool is_mark(char32_t c) { return category_of(c) >= UTF8PROC_CATEGORY_MN && category_of(c) <= UTF8PROC_CATEGORY_ME; }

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

bool is_white_space(char32_t c) { return is_space(c) && (c < 0x1C || c > 0x1F); }

size_t leading_white_space(std::string_view text) {
  std::string_view rest = text;
  while (!rest.empty() && is_white_space(first_character(rest).code)) rest.remove_prefix(first_character(rest).size);
  return text.size() - rest.size();
}

size_t trailing_white_space(std::string_view text) {
  std::string_view rest = text;
  while (!rest.empty() && is_white_space(last_character(rest).code)) rest.remove_suffix(last_character(rest).size);
  return text.size() - rest.size();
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
