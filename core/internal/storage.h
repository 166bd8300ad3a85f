#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace reel::detail {

struct Registration;

/// The head of an allocation. The elements follow it, 64-byte aligned.
struct alignas(64) Storage {
  std::atomic<int64_t> references = 1;
  std::atomic<uint64_t> version = 0;  ///< counts writes, so that the tape notices a change to what it saved
  uint64_t id = 0;                    ///< unlike the address, no later storage has it
  int64_t size = 0;                   ///< in bytes, as was asked for
  int64_t capacity = 0;               ///< in bytes
  Storage* next_free = nullptr;
  Registration* registration = nullptr;    ///< owned; every parameter and buffer has one, and no other storage
  bool is_weight = false;                  ///< it is a parameter's
  bool frozen = false;                     ///< of a parameter that tapes leave untracked
  std::atomic<bool> was_recorded = false;  ///< as the output of an op on a tape
  std::atomic<bool> is_exposed = false;    ///< the user has a pointer to write through, so `version` may miss a change

  void count_write() { version.store(version.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }
  std::byte* data() { return reinterpret_cast<std::byte*>(this + 1); }
};

Storage* allocate(int64_t bytes);

}  // namespace reel::detail
