#pragma once

#include <reel/core/internal/packed_copies.h>
#include <reel/core/parameters.h>

#include <atomic>

namespace reel::detail {

/// Whether `=` has overwritten the model's last handle on a parameter.
enum class Replaced : uint8_t {
  no,
  by_result,  ///< by a recorded op's result, which may come from the store's handle, as in weight dropout
  yes
};

/// What the storage of a parameter or a buffer knows beyond its elements.
struct Registration {
  std::string name{};
  Shape shape{};
  const Registry* store = nullptr;  ///< for comparing only: the store may have been destroyed
  PackedCopies packed{};

  /// In a store that does not initialize, gives the parameter its first values. Empty once it has values.
  std::function<void(const Tensor&)> initialize{};

  std::atomic<int64_t> model_handles = 0;
  std::atomic<Replaced> replaced = Replaced::no;

  /// `Origin::tape` of the latest result that an op computed from it with no tape, or 0 if there is none.
  std::atomic<uint64_t> last_untaped_use = 0;
};

/// Throws if the model no longer reads this parameter or buffer, since `=` pointed it at another tensor.
void check_not_replaced(const char* op, const Parameter& parameter);

/// Call this before each write to a parameter. If it is unset, its initializer runs, unless the write covers all of it.
void prepare_write(const Tensor& view, bool overwrites_view);

/// Throws if its store does not initialize, and nothing has been written to it.
void check_is_set(const char* op, const Parameter& parameter);

}  // namespace reel::detail
