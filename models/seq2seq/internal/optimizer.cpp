#include <reel/models/seq2seq/internal/optimizer.h>
#include <reel/optim/adam.h>
#include <reel/optim/muon.h>

#include <algorithm>

namespace reel::seq2seq {
namespace {

constexpr double beta2 = 0.98;
constexpr double max_grad_norm = 1;

optim::Schedule schedule_for(int64_t steps, const TrainingDefaults& usual) {
  const int64_t a_tenth = (steps + 9) / 10;
  return optim::warmup(std::min(usual.warmup_steps, a_tenth), optim::linear_decay(steps));
}

/// Biases and the gains of norms do not decay.
std::vector<optim::Group> groups_without_decay(const ParameterStore& params) {
  const auto is_vector = [](const Parameter& p) { return p.value.dim() < 2; };
  if (std::ranges::none_of(params.parameters(), is_vector)) return {};
  return {{.where = is_vector, .weight_decay = 0}};
}

}  // namespace

void check_optimizer(const TrainOptions& o) {
  if (o.optimizer != "adam" && o.optimizer != "muon") {
    throw Error("the optimizer must be adam or muon, not '{}'", o.optimizer);
  }
  const double decay = o.weight_decay.value();
  if (!(decay >= 0 && decay <= 1)) throw Error("the weight decay must be from 0 to 1, not {}", decay);
}

std::unique_ptr<optim::Optimizer> make_optimizer(const ParameterStore& params, int64_t steps, const TrainOptions& o) {
  const optim::Schedule schedule = schedule_for(steps, o.model.family.training);
  if (o.optimizer == "muon") {
    return std::make_unique<optim::Muon>(params, optim::MuonOptions{.lr = o.lr.value(),
                                                                    .weight_decay = o.weight_decay.value(),
                                                                    .beta2 = beta2,
                                                                    .max_grad_norm = max_grad_norm,
                                                                    .schedule = schedule,
                                                                    .groups = groups_without_decay(params)});
  }
  optim::AdamOptions options{.lr = o.lr.value(), .beta2 = beta2, .max_grad_norm = max_grad_norm, .schedule = schedule};
  // AdamW would take the same steps, but older checkpoints record plain Adam and resume only under it.
  if (o.weight_decay == 0) return std::make_unique<optim::Adam>(params, options);
  options.weight_decay = o.weight_decay;
  options.groups = groups_without_decay(params);
  return std::make_unique<optim::AdamW>(params, options);
}

}  // namespace reel::seq2seq
