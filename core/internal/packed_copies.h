#pragma once

#include <reel/core/tensor.h>

#include <algorithm>
#include <mutex>
#include <vector>

namespace reel::detail {

/// Copies of a parameter in the layouts that kernels read. Each is built under the lock, and never changes afterwards.
class PackedCopies {
 public:
  struct Key {
    const void* kernel;
    const void* first;  ///< the view's first element
    int64_t rows, columns, leading;
    bool transposed;
    bool operator==(const Key&) const = default;
  };

  /// The copy of one view for one kernel. `version` is the storage's: a new one drops every copy.
  template <class Build>
  Tensor get(const Key& key, uint64_t version, const Build& build) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(version_, version) != version) copies_.clear();
    if (const auto found = std::ranges::find(copies_, key, &Copy::key); found != copies_.end()) return found->packed;
    if (copies_.size() == most_copies) copies_.erase(copies_.begin());
    copies_.push_back({key, build()});
    return copies_.back().packed;
  }

 private:
  static constexpr size_t most_copies = 8;  // a weight cut into four gates, forward and backward

  struct Copy {
    Key key;
    Tensor packed;
  };

  std::mutex mutex_;
  uint64_t version_ = 0;
  std::vector<Copy> copies_;
};

}  // namespace reel::detail
