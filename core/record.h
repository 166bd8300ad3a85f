#pragma once

#include <reel/core/profiler.h>
#include <reel/core/tensor.h>

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace reel {
namespace detail {
class Sweep;
}

/// Where a kernel is to leave a gradient.
struct Destination {
  Tensor tensor;            ///< contiguous
  bool accumulate = false;  ///< if true, add to `tensor`; if false, it is unset and must be overwritten
};

/// A derivative's view of its op during a backward pass. Inputs and outputs are numbered as `record` got them.
class Backward {
 public:
  /// The gradient of an output; zeros where none arrived.
  Tensor grad(size_t output = 0) const;
  bool has_grad(size_t output) const;

  /// Whether this input's gradient is needed. `shape` is available for the inputs that are.
  bool needs(size_t input) const;
  Shape shape(size_t input) const;

  /// Adds to an input's gradient, if it is needed. The shape and dtype must be the input's.
  void add(size_t input, const Tensor& gradient);

  /// Whether the derivative is itself being recorded, and so has to be written in ops.
  bool recording() const;

  /// Gives a fused op higher derivatives. While `recording()`, compute its outputs again from its saved inputs with
  /// ordinary ops, and pass them here. The derivatives of those ops are then used in place of its own.
  void delegate(TensorList outputs);

  /// Declares a derivative that cannot be differentiated again: throws while recording.
  void first_order_only() const;

  /// The buffer for a needed input's gradient, which a kernel must write straight away. First order only.
  Destination destination(size_t input);

  /// The same buffer, holding the sum so far (zeros at first), for a kernel that adds to only a part of it.
  Tensor accumulator(size_t input);

  /// A tensor that the op saved. Throws if it has been changed since.
  Tensor saved(size_t index) const;

 private:
  friend class detail::Sweep;
  Backward(detail::Sweep& sweep, size_t record);

  detail::Sweep& sweep_;
  size_t record_;
  size_t first_new_record_;
};

template <size_t N>
using Saved = std::array<const Tensor*, N>;

/// Names the tensors that a derivative reads. The tape keeps these alive and no others.
template <class... Tensors>
Saved<sizeof...(Tensors)> saving(const Tensors&... tensors) {
  return {&tensors...};
}

namespace detail {

bool is_recorded(TensorList inputs);

/// Tells whether the op is to be recorded. If not, its outputs become constants that remember where they came from.
bool observe(const char* name, TensorList inputs, std::span<Tensor> outputs);

/// A derivative that lies in the recording tape's own memory, so that recording it allocates nothing.
struct StoredDerivative {
  std::unique_ptr<void, void (*)(void*)> object;  ///< its deleter only destroys it
  void (*call)(const void* object, Backward& b);
};

void* room_on_tape(size_t size, size_t alignment);

void append(const char* name, TensorList inputs, std::span<Tensor> outputs, std::span<const Tensor* const> saved,
            StoredDerivative derivative);

/// `I` number its saved tensors.
template <class Derivative, size_t... I>
StoredDerivative stored(Derivative derivative, std::index_sequence<I...>) {
  const auto destroy = [](void* object) { static_cast<Derivative*>(object)->~Derivative(); };
  const auto call = [](const void* object, Backward& b) {
    const Derivative& f = *static_cast<const Derivative*>(object);
    static_assert(std::is_void_v<decltype(f(b, b.saved(I)...))>,
                  "a derivative returns nothing: it calls b.add(input, gradient)");
    f(b, b.saved(I)...);
  };
  void* object = room_on_tape(sizeof(Derivative), alignof(Derivative));
  ::new (object) Derivative(std::move(derivative));
  return {{object, destroy}, call};
}

}  // namespace detail

/// Records that an op has computed `output` from `inputs`, and returns `output`. If a tape is recording and an input is
/// tracked, backward will call `derivative(Backward&, saved...)`. `name` is a string literal, for error messages.
///
///     Tensor y = ...;
///     return record("exp", {x}, y, saving(y), [](Backward& b, const Tensor& y) { b.add(0, b.grad() * y); });
template <size_t N, class Derivative>
Tensor record(const char* name, TensorList inputs, Tensor output, const Saved<N>& saved, Derivative derivative) {
  if (detail::observe(name, inputs, {&output, 1})) {
    detail::append(name, inputs, {&output, 1}, saved,
                   detail::stored(std::move(derivative), std::make_index_sequence<N>()));
  }
  return output;
}

/// The same, for an op with several outputs.
template <size_t N, class Derivative>
std::vector<Tensor> record(const char* name, TensorList inputs, std::vector<Tensor> outputs, const Saved<N>& saved,
                           Derivative derivative) {
  if (detail::observe(name, inputs, outputs)) {
    detail::append(name, inputs, outputs, saved, detail::stored(std::move(derivative), std::make_index_sequence<N>()));
  }
  return outputs;
}

}  // namespace reel
