#pragma once

#include <reel/core/gradients.h>
#include <reel/core/tensor.h>

#include <functional>
#include <memory>
#include <vector>

namespace reel {
namespace detail {
struct TapeState;
}

struct GradOptions {
  bool create_graph = false;  ///< record the differentiation too, so that its results have gradients of their own
  Tensor upstream{};          ///< the gradient of `y`, where `y` has more than one element
};

/// Records the ops that this thread runs on tracked tensors, until it goes out of scope. With no live tape, nothing is
/// recorded.
///
/// Tapes nest. Only the innermost records, and it treats the outer tapes' tensors as leaves. Asking for a gradient that
/// would have to continue through such a tensor is an error, unless the inner tape watches that tensor.
class Tape {
 public:
  [[nodiscard]] Tape();
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape();

  /// Returns `x` as a tensor whose gradient `backward` reports. Parameters need no watching.
  [[nodiscard]] Tensor watch(const Tensor& x);

  /// The gradients of `y`, which must have 1 element unless `upstream` gives its gradient. Frees the records that it
  /// goes through.
  [[nodiscard]] Gradients backward(const Tensor& y, const Tensor& upstream = {});

  /// The gradients of `y` with respect to any tracked `inputs`. Keeps the records, so it can be called again.
  [[nodiscard]] std::vector<Tensor> grad(const Tensor& y, TensorList inputs, const GradOptions& options = {});

 private:
  std::unique_ptr<detail::TapeState> state_;
};

/// The recording tape will call `hook` with the gradient of `x`, as soon as that gradient is complete. To replace it,
/// the hook assigns to its argument or returns a new one. Registering does nothing if no tape is recording or `x` is a
/// constant, so a model can do it in any mode. A parameter's hook has to be registered again under each tape.
void register_hook(const Tensor& x, std::function<void(Tensor& gradient)> hook);

template <class Hook, std::enable_if_t<std::is_convertible_v<std::invoke_result_t<Hook&, Tensor&>, Tensor>, int> = 0>
void register_hook(const Tensor& x, Hook hook) {
  register_hook(x, [hook = std::move(hook)](Tensor& gradient) mutable { gradient = hook(gradient); });
}

/// Pauses this thread's recording tape while it lives. A tape made inside it records as usual. With no tape, it marks
/// the results as constants on purpose, so they are not reported as lost gradients.
class NoGrad {
 public:
  [[nodiscard]] NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
  ~NoGrad();

 private:
  uint64_t paused_ = 0;  // the id of the tape that this guard paused, or 0
};

}  // namespace reel
