#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <vector>

namespace reel::detail {

/// Memory for many small objects that end together. They never move.
class Arena {
 public:
  void* take(size_t size, size_t alignment) {
    while (!std::align(alignment, size, next_, left_)) open_block(size + alignment);
    void* taken = next_;
    next_ = static_cast<std::byte*>(next_) + size;
    left_ -= size;
    return taken;
  }

  /// Starts again, on up to 4 MiB of the blocks that it has.
  void rewind() {
    constexpr size_t most_kept = 256;
    std::erase_if(blocks_, [](const std::vector<std::byte>& block) { return block.size() > usual_size; });
    blocks_.resize(std::min(blocks_.size(), most_kept));
    opened_ = 0;
    left_ = 0;
  }

 private:
  static constexpr size_t usual_size = 16384;

  void open_block(size_t least_size) {
    if (opened_ == blocks_.size()) blocks_.emplace_back(std::max(least_size, usual_size));
    next_ = blocks_[opened_].data();
    left_ = blocks_[opened_].size();
    ++opened_;
  }

  std::vector<std::vector<std::byte>> blocks_;
  size_t opened_ = 0;
  void* next_ = nullptr;
  size_t left_ = 0;
};

}  // namespace reel::detail
