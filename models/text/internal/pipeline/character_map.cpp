#include <reel/models/text/internal/pipeline/character_map.h>
#include <reel/models/text/internal/pipeline/steps.h>
#include <reel/models/text/internal/unicode.h>
#include <utf8proc.h>

namespace reel::text::pipeline {
namespace {

constexpr std::string_view base64_digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
constexpr int base64_bits = 6;
constexpr size_t unit_bytes = 4;

/// In bytes. A longer grapheme is looked up character by character.
constexpr size_t longest_whole_grapheme = 5;

[[noreturn]] void refuse_table() { throw Error("the table of the Precompiled normalizer is damaged"); }

uint32_t little_endian(std::string_view bytes) {
  uint32_t value = 0;
  for (size_t i = 0; i < unit_bytes; ++i) value |= uint32_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  return value;
}

// The fields of a unit, in the layout of the darts-clone library.
constexpr uint32_t leaf_bit = 1U << 31;
uint32_t unit_label(uint32_t unit) { return unit & (leaf_bit | 0xFF); }
uint32_t unit_offset(uint32_t unit) { return (unit >> 10) << ((unit & (1U << 9)) != 0 ? 8 : 0); }
bool unit_has_leaf(uint32_t unit) { return (unit & (1U << 8)) != 0; }

size_t first_grapheme_size(std::string_view text) {
  utf8proc_int32_t state = 0;
  Character last = first_character(text);
  size_t size = last.size;
  while (size < text.size()) {
    const Character next = first_character(text.substr(size));
    const auto before = static_cast<utf8proc_int32_t>(last.code);
    if (utf8proc_grapheme_break_stateful(before, static_cast<utf8proc_int32_t>(next.code), &state)) break;
    size += next.size;
    last = next;
  }
  return size;
}

}  // namespace

CharacterMap::CharacterMap(std::string_view table) {
  if (table.size() < unit_bytes) refuse_table();
  const size_t trie_bytes = little_endian(table);
  table.remove_prefix(unit_bytes);
  if (trie_bytes == 0 || trie_bytes % unit_bytes != 0 || trie_bytes > table.size()) refuse_table();
  for (size_t at = 0; at < trie_bytes; at += unit_bytes) units_.push_back(little_endian(table.substr(at)));
  replacements_ = table.substr(trie_bytes);
}

uint32_t CharacterMap::unit(size_t at) const {
  if (at >= units_.size()) refuse_table();
  return units_[at];
}

std::optional<std::string_view> CharacterMap::replacement(std::string_view text) const {
  size_t at = unit_offset(unit(0));
  for (const unsigned char byte : text) {
    at ^= byte;
    const uint32_t node = unit(at);
    if (byte == 0 || unit_label(node) != byte) break;
    at ^= unit_offset(node);
    if (!unit_has_leaf(node)) continue;

    const size_t start = unit(at) & ~leaf_bit;
    if (start >= replacements_.size()) refuse_table();
    const std::string_view found = replacements_.c_str() + start;
    if (found.size() > longest_replacement || !is_utf8(found)) refuse_table();
    return found;
  }
  return std::nullopt;
}

void CharacterMap::append_grapheme(std::string_view grapheme, std::string& result) const {
  if (const auto whole = grapheme.size() <= longest_whole_grapheme ? replacement(grapheme) : std::nullopt) {
    result += *whole;
    return;
  }
  while (!grapheme.empty()) {
    const std::string_view character = grapheme.substr(0, first_character(grapheme).size);
    result += replacement(character).value_or(character);
    grapheme.remove_prefix(character.size());
  }
}

std::string CharacterMap::operator()(std::string_view text) const {
  std::string result;
  while (!text.empty()) {
    const size_t size = first_grapheme_size(text);
    append_grapheme(text.substr(0, size), result);
    text.remove_prefix(size);
  }
  return result;
}

std::string from_base64(std::string_view text) {
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char digit : text.substr(0, text.find('='))) {
    const size_t value = base64_digits.find(digit);
    if (value == std::string_view::npos) refuse_table();
    bits = bits << base64_bits | value;
    count += base64_bits;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

std::string to_base64(std::string_view bytes) {
  std::string text;
  uint32_t bits = 0;
  int count = 0;
  for (const unsigned char byte : bytes) {
    bits = bits << 8 | byte;
    count += 8;
    while (count >= base64_bits) {
      count -= base64_bits;
      text += base64_digits[(bits >> count) % base64_digits.size()];
    }
  }
  if (count > 0) text += base64_digits[(bits << (base64_bits - count)) % base64_digits.size()];
  while (text.size() % 4 != 0) text += '=';
  return text;
}

}  // namespace reel::text::pipeline
