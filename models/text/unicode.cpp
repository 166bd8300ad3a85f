#include <reel/core/error.h>
#include <reel/models/text/unicode.h>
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

}  // namespace

bool is_utf8(std::string_view bytes) {
  return for_each_code_point(bytes, [](char32_t) {});
}

std::string nfc(std::string_view text) {
  utf8proc_uint8_t* result = nullptr;
  const utf8proc_ssize_t size = utf8proc_map(bytes_of(text), std::ssize(text), &result,
                                             static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(result, std::free);
  if (size < 0) throw Error("the text is not UTF-8");
  return {result, result + size};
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

bool is_space(char32_t c) {
  const utf8proc_property_t& property = *utf8proc_get_property(static_cast<utf8proc_int32_t>(c));
  return property.category == UTF8PROC_CATEGORY_ZS || property.bidi_class == UTF8PROC_BIDI_CLASS_WS ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_B || property.bidi_class == UTF8PROC_BIDI_CLASS_S;
}

std::string trim(std::string_view text) {
  const std::u32string all = code_points(text);
  std::u32string_view kept = all;
  while (!kept.empty() && is_space(kept.front())) kept.remove_prefix(1);
  while (!kept.empty() && is_space(kept.back())) kept.remove_suffix(1);
  return to_utf8(kept);
}

}  // namespace reel::text
