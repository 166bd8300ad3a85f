#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace reel {

// Stored checksums and initial weights depend on these functions: they must stay as they are.

/// Each step is one-to-one, so a change within any one word changes the result.
inline uint64_t hash_word(uint64_t hash, uint64_t word) { return std::rotl((hash ^ word) * 0x9e3779b97f4a7c15, 31); }

/// Continues `hash` over `bytes`, 8 at a time. A short last word is padded with zeros.
inline uint64_t hash_words(uint64_t hash, std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += 8) {
    uint64_t word = 0;
    if (at + 8 <= bytes.size()) {
      std::memcpy(&word, &bytes[at], 8);
    } else {
      std::memcpy(&word, &bytes[at], bytes.size() - at);
    }
    hash = hash_word(hash, word);
  }
  return hash;
}

/// Continues `hash` over `bytes`, and then over their length.
inline uint64_t hash_bytes(uint64_t hash, std::string_view bytes) {
  return hash_word(hash_words(hash, bytes), bytes.size());
}

}  // namespace reel
