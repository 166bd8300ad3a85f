#include <reel/models/text/internal/pipeline/byte_level.h>
#include <reel/models/text/internal/unicode.h>

#include <array>

namespace reel::text::pipeline {
namespace {

/// A byte that is printable in Latin-1 stands for itself. The others take the code points from 256 on, in order.
struct ByteAlphabet {
  static constexpr char32_t bytes = 256;

  std::array<char32_t, bytes> letter_of{};
  std::array<int, 2 * bytes> byte_of{};  ///< or -1

  constexpr ByteAlphabet() {
    byte_of.fill(-1);
    char32_t next = bytes;
    for (char32_t byte = 0; byte < bytes; ++byte) {
      const bool is_printable = (byte >= '!' && byte <= '~') || (byte >= U'¡' && byte != U'\u00AD');
      letter_of[byte] = is_printable ? byte : next++;
      byte_of[letter_of[byte]] = static_cast<int>(byte);
    }
  }
};

constexpr ByteAlphabet byte_alphabet;

}  // namespace

std::string spelled_bytes(std::string_view bytes) {
  std::u32string letters;
  for (const unsigned char byte : bytes) letters += byte_alphabet.letter_of[byte];
  return to_utf8(letters);
}

std::string bytes_spelled_by(std::string_view token) {
  std::string bytes;
  for (const char32_t c : code_points(token)) {
    if (c >= byte_alphabet.byte_of.size() || byte_alphabet.byte_of[c] < 0) return std::string(token);
    bytes += static_cast<char>(byte_alphabet.byte_of[c]);
  }
  return bytes;
}

}  // namespace reel::text::pipeline
