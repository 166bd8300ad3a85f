#pragma once

#include <reel/core/function.h>

// Activation checkpointing (Chen et al. 2016): the tape drops the function's intermediate results, and backward calls
// the function again, with the same dropout masks and buffers. The function may read parameters and other tensors.
// Whatever it captures by reference must stay alive and unchanged until backward: it is an error if the second call
// computes different values.
namespace reel {

Tensor checkpoint(Function function, const Tensor& x);

std::vector<Tensor> checkpoint(std::function<std::vector<Tensor>(const std::vector<Tensor>&)> function,
                               TensorList inputs);

/// While it lives, the layers of this thread's Transformers run under `checkpoint`.
class CheckpointLayers {
 public:
  [[nodiscard]] explicit CheckpointLayers(bool is_on = true);
  CheckpointLayers(const CheckpointLayers&) = delete;
  CheckpointLayers& operator=(const CheckpointLayers&) = delete;
  ~CheckpointLayers();

  /// Whether one is on, and a tape is recording.
  static bool applies();

 private:
  bool outer_;
};

/// `layer(x)`, in a checkpoint where `CheckpointLayers` applies. So capture by value what the caller's frame holds.
template <class Layer>
Tensor run_layer(const Tensor& x, Layer layer) {
  return CheckpointLayers::applies() ? checkpoint(std::move(layer), x) : layer(x);
}

}  // namespace reel
