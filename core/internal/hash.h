#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace reel {

/// Continues `hash` over `bytes`. Each step is one-to-one, so a change within any eight-byte word changes the result.
/// Stored checksums and initial weights depend on this function: it must stay as it is.
inline uint64_t hash_bytes(uint64_t hash, std::string_view bytes) {
  const auto step = [&](uint64_t word) { hash = std::rotl((hash ^ word) * 0x9e3779b97f4a7c15, 31); };
  for (size_t at = 0; at < bytes.size(); at += 8) {
    uint64_t word = 0;
    at + 8 <= bytes.size() ? std::memcpy(&word, &bytes[at], 8) : std::memcpy(&word, &bytes[at], bytes.size() - at);
    step(word);
  }
  step(bytes.size());
  return hash;
}

}  // namespace reel
