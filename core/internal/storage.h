#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace reel::detail {

struct Registration;

using Owner = std::shared_ptr<const void>;

/// The head of an allocation. The elements follow it, 64-byte aligned, unless they are a caller's, or are encoded.
struct alignas(64) Storage {
  std::atomic<int64_t> references = 1;
  std::atomic<uint64_t> version = 0;  ///< counts writes, so that the tape notices a change to what it saved
  uint64_t id = 0;                    ///< unlike the address, no later storage has it
  int64_t size = 0;                   ///< in bytes, as requested
  int64_t capacity = 0;               ///< in bytes
  union {
    std::byte* elements;  ///< null for a weight that its registration holds in an encoded form alone
    Storage* next_free;   ///< in the allocator's cache
  };
  Registration* registration = nullptr;    ///< owned; every parameter and buffer has one, and no other storage
  bool is_weight = false;                  ///< it holds a parameter
  bool frozen = false;                     ///< it holds a frozen parameter, which tapes leave untracked
  std::atomic<bool> was_recorded = false;  ///< it has been the output of a recorded op
  std::atomic<bool> is_exposed = false;    ///< the user has a pointer to write through, so `version` may miss a change
  bool is_outgrown = false;  ///< nothing will ask for its size again soon, so the allocator does not keep it
  bool is_foreign = false;   ///< the elements are a caller's. What follows the head is their `Owner`

  void count_write() { version.store(version.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }
  std::byte* data() const { return elements ? elements : refuse_encoded(); }
  void* room() { return this + 1; }

  [[noreturn]] std::byte* refuse_encoded() const;
};

Storage* allocate(int64_t bytes);

}  // namespace reel::detail
