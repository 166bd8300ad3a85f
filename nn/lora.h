#pragma once

#include <reel/core/parameters.h>

#include <memory>
#include <string>
#include <vector>

namespace reel::nn {

struct LoRAOptions {
  int64_t rank = 8;
  double alpha = 16;   ///< an adapter is scaled by alpha / rank
  double dropout = 0;  ///< of its input

  /// Each is the end of a layer's path, such as "q_proj", or a prefix, such as "encoder.layers.0". With none, every
  /// weight of a linear layer gets an adapter, but for one that is tied to an embedding.
  std::vector<std::string> targets{};
  std::vector<std::string> exclude{};  ///< named in the same way
  uint64_t seed = 0;
};

/// Low-rank adapters (Hu et al. 2021) on the linear layers of a model. `linear` applies them, so the model needs no
/// change. Train and save `params()`, which holds the adapters alone.
///
///     nn::LoRA lora(params, {.rank = 8, .targets = {"q_proj", "v_proj"}});
///     optim::AdamW adam(lora.params(), {.lr = 1e-4});
///
/// A weight has one adapter at a time, on every thread: do not switch while another thread runs the model.
class LoRA {
 public:
  /// Freezes the parameters of `base`, and attaches new adapters, which add zero at first.
  explicit LoRA(const Scope& base, const LoRAOptions& options = {});

  /// Under PEFT's names: "<layer>.lora_A.weight" is [rank, in], and "<layer>.lora_B.weight" is [out, rank].
  ParameterStore& params() { return params_; }
  const ParameterStore& params() const { return params_; }

  /// Its `targets` are the whole paths of the layers that have an adapter.
  const LoRAOptions& options() const { return options_; }

  /// Takes the place of any other adapters on the same weights.
  void attach();

  /// The destructor does this too.
  void detach();

  /// Adds the adapters to the weights, and detaches them. The weights must be plain or in f32, since rounding would
  /// lose much of the change, and none may be an embedding too.
  void merge();

 private:
  class Adapter;

  LoRAOptions options_;
  ParameterStore params_;
  std::vector<std::shared_ptr<Adapter>> adapters_;
};

}  // namespace reel::nn
