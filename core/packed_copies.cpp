#include <reel/core/internal/packed_copies.h>
#include <reel/core/internal/spin_lock.h>

#include <algorithm>
#include <mutex>

namespace reel::detail {
namespace {

constexpr size_t most_copies = 8;  // a weight cut into four gates, forward and backward

// Freeing a tensor takes the allocator's lock, so each function frees its dropped copies only after releasing this
// lock.
constinit SpinLock copies_lock;
[[maybe_unused]] const bool are_copies_fork_safe = hold_across_fork<copies_lock>();

}  // namespace

Tensor PackedCopies::find(const Key& key, uint64_t version) {
  std::vector<Copy> dropped;
  const std::lock_guard lock(copies_lock);
  if (version_ != version) {
    version_ = version;
    dropped.swap(copies_);
  }
  const auto found = std::ranges::find(copies_, key, &Copy::key);
  return found == copies_.end() ? Tensor() : found->packed;
}

void PackedCopies::add(const Key& key, uint64_t version, const Tensor& packed) {
  Tensor dropped;
  const std::lock_guard lock(copies_lock);
  if (version != version_ || std::ranges::count(copies_, key, &Copy::key) > 0) return;  // another thread was quicker
  if (copies_.size() == most_copies) {
    dropped = std::move(copies_.front().packed);
    copies_.erase(copies_.begin());
  }
  copies_.push_back({key, packed});
}

void PackedCopies::clear() {
  std::vector<Copy> dropped;
  const std::lock_guard lock(copies_lock);
  dropped.swap(copies_);
}

}  // namespace reel::detail
