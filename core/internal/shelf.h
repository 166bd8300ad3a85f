#pragma once

#include <reel/core/internal/storage.h>

#include <algorithm>
#include <bit>
#include <utility>

// The allocator keeps its free blocks by size.
namespace reel::detail {

struct SizeClass {
  int64_t index;
  int64_t capacity;
};

/// There are 4 classes to each doubling (64, 80, 96, 112, 128, 160, ...), so a block wastes at most 20% of itself and
/// serves many shapes.
constexpr SizeClass size_class(int64_t bytes) {
  constexpr int64_t smallest_capacity = 64;
  // The top 3 bits of the last byte's offset pick the class within its doubling.
  const auto last = static_cast<uint64_t>(std::max(bytes, smallest_capacity) - 1);
  const auto shift = static_cast<int64_t>(std::bit_width(last)) - 3;
  const auto quarters = static_cast<int64_t>(last >> shift);  // 4 to 7
  return {.index = 4 * shift + quarters - 4, .capacity = (quarters + 1) << shift};
}

/// The free blocks of one size class.
struct Shelf {
  Storage* first = nullptr;
  int64_t count = 0;
  int64_t fewest = 0;       ///< the lowest `count` in this period: that many blocks were never needed
  uint64_t last_asked = 0;  ///< the number of the latest allocation that came to it

  void push(Storage* block) {
    block->next_free = std::exchange(first, block);
    ++count;
  }

  Storage* pop() {
    --count;
    fewest = std::min(fewest, count);
    return std::exchange(first, first->next_free);
  }
};

}  // namespace reel::detail
