#pragma once

#include <reel/optim/optimizer.h>

namespace reel::optim {

struct MuonOptions {
  double lr = 1e-3;           ///< a rate that suits AdamW suits Muon too
  double weight_decay = 0.1;  ///< shrinks the weights directly, as AdamW's does
  double momentum = 0.95;     ///< of the matrices, in Nesterov's form
  int64_t ns_steps = 5;       ///< Newton-Schulz iterations; each is three matrix products
  double beta1 = 0.9;         ///< these three are AdamW's, for the other parameters
  double beta2 = 0.999;
  double eps = 1e-8;
  double max_grad_norm = 0;  ///< clips the global norm of the gradients to this; 0 does not clip
  Schedule schedule{};
  std::vector<Group> groups{};

  /// Says which further matrices AdamW steps. Use it for an output layer that is not tied to an embedding.
  std::function<bool(const Parameter&)> exclude{};
};

/// Jordan et al. 2024, scaled as in Liu et al. 2025. A matrix moves along its momentum with all the singular values
/// brought near 1, so that rare directions are learned as fast as common ones. AdamW steps the tables of embeddings
/// and positions, and the parameters that are not matrices.
///
/// At a width of 256, a step does about the arithmetic of 1,000 more tokens in the batch. Wider models pay more.
class Muon : public Optimizer {
 public:
  explicit Muon(const Scope& params, const MuonOptions& options = {});

 private:
  size_t moments_of(const Parameter& parameter) const override;
  void apply(const Update& update) const override;
  void apply_to_matrix(const Update& update) const;

  MuonOptions options_;
};

}  // namespace reel::optim
