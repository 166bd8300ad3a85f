#pragma once

#include <reel/core/internal/packed_copies.h>
#include <reel/core/parameters.h>

#include <atomic>

namespace reel::detail {

/// What the storage of a parameter or a buffer knows beyond its elements.
struct Registration {
  std::string name{};
  Shape shape{};
  const Registry* store = nullptr;  ///< for comparing only: the store may have ended
  PackedCopies packed{};

  /// In a store that does not initialize, gives the parameter its first values. It is empty once it has any.
  std::function<void(const Tensor&)> initialize{};

  std::atomic<int64_t> model_handles = 0;
  std::atomic<bool> is_replaced = false;  ///< `=` has overwritten the model's last handle

  /// `Origin::tape` of the latest result that an op computed from it with no tape, or 0 if there is none.
  std::atomic<uint64_t> last_untaped_use = 0;
};

/// Throws if the model no longer reads this parameter or buffer, since `=` pointed it at another tensor.
void check_not_replaced(const char* op, const Parameter& parameter);

/// Whether this is a parameter of a store that does not initialize, and nothing has been written to it.
bool is_unset(const Tensor& parameter);
void check_is_set(const char* op, const Parameter& parameter);

}  // namespace reel::detail
