#pragma once

#include <reel/core/internal/access.h>
#include <reel/core/internal/packed_copies.h>
#include <reel/core/parameters.h>

#include <atomic>

namespace reel::kernels {
class EncodedMatrix;
}

namespace reel::detail {

/// What a low-rank adapter adds to a weight [out, in]: scale * up @ down.
struct Adaptation {
  Tensor down;  ///< [rank, in]
  Tensor up;    ///< [out, rank]
  double scale;
  double dropout;
};

/// How many weights in the process have one. While there is none, no op looks for one.
inline constinit std::atomic<int64_t> adapted_weights = 0;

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
  Role role = Role::other;
  PackedCopies packed{};
  std::shared_ptr<kernels::EncodedMatrix> encoded{};  ///< in place of the elements, or null
  std::shared_ptr<const Adaptation> adaptation{};     ///< or null

  /// In a store that does not initialize, gives the parameter its first values. Empty once it has values.
  std::function<void(const Tensor&)> initialize{};

  std::atomic<int64_t> model_handles = 0;
  std::atomic<Replaced> replaced = Replaced::no;

  /// `Origin::tape` of the latest result that an op computed from it with no tape, or 0 if there is none.
  std::atomic<uint64_t> last_untaped_use = 0;

  /// Whether it is a weight [inputs, outputs].
  bool is_transposed() const { return role == Role::transposed_linear; }
};

/// A matrix that is a view of whole rows and columns of a weight, which counts as [outputs, inputs] whatever its role.
struct WeightBlock {
  int64_t first_output, outputs;
  int64_t first_input, inputs;
  bool is_transposed;  ///< the view is [inputs, outputs]

  /// Nothing for any other view.
  static std::optional<WeightBlock> of(const Tensor& view);
};

/// Whether `x` is a parameter with an adapter, or a view of one.
inline bool has_adapter(const Tensor& x) {
  if (adapted_weights.load(std::memory_order_relaxed) == 0 || !x.defined()) return false;
  const Registration* registration = Access::storage(x).registration;
  return registration && registration->adaptation;
}

[[noreturn]] void refuse_adapted(const char* op, const Tensor& weight);

/// Throws if the model no longer reads this parameter or buffer, since `=` pointed it at another tensor.
void check_not_replaced(const char* op, const Parameter& parameter);

/// Call this before each write to a parameter. If it is unset, its initializer runs, unless the write covers all of it.
void prepare_write(const Tensor& view, bool overwrites_view);

/// Throws if its store does not initialize, and nothing has been written to it.
void check_is_set(const char* op, const Parameter& parameter);

}  // namespace reel::detail
