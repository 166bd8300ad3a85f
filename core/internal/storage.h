#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace reel::detail {

class PackedCopies;

/// The head of an allocation. The elements follow it, 64-byte aligned.
struct alignas(64) Storage {
  std::atomic<int64_t> references = 1;
  std::atomic<uint64_t> version = 0;  ///< counts writes, so that the tape notices a change to what it saved
  int64_t capacity = 0;               ///< in bytes
  Storage* next_free = nullptr;
  PackedCopies* packed = nullptr;  ///< owned; every parameter has them, and no other storage
  bool frozen = false;             ///< of a parameter that tapes leave untracked

  std::byte* data() { return reinterpret_cast<std::byte*>(this + 1); }
};

Storage* allocate(int64_t bytes);

}  // namespace reel::detail
