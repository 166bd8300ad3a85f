#include "driver.h"
#include "values.h"

namespace {

/// Twenty steps on one loss, from the same weights each time.
class Descent {
 public:
  Descent(NamedTensors& all, std::string name) : all_(all), name_(std::move(name)) {}

  ParameterStore params{{.dtype = DType::f64}};

  void run(optim::Optimizer&& optimizer, const std::function<void(optim::Optimizer&, int)>& after_step = {}) {
    for (int step = 0; step < 20; ++step) {
      Tape tape;
      optimizer.step(tape.backward(sum(square(sin(matrix_ * vector_ + step)))));
      if (after_step) after_step(optimizer, step);
    }
    for (const Parameter& p : params.parameters()) all_[name_ + "|" + p.name] = p.value;
  }

 private:
  Tensor make(const char* name, const Shape& shape) const {
    return params.root().parameter(name, shape, [](const Tensor& x, Generator&) {
      x.assign(reshape(linspace(-1, 2.2, x.numel(), DType::f64), x.shape()));
    });
  }

  NamedTensors& all_;
  std::string name_;
  Tensor matrix_ = make("matrix", {3, 7}), vector_ = make("vector", {7});
};

template <class Optimizer, class Options>
void descend(NamedTensors& all, const std::string& name, const Options& options) {
  Descent descent(all, name);
  descent.run(Optimizer(descent.params, options));
}

}  // namespace

void write_optimizers(const std::string& folder) {
  using namespace optim;
  NamedTensors all;
  // clang-format off
  descend<SGD>(all, "SGD", SGDOptions{.lr = 0.1, .momentum = 0.9, .dampening = 0.2, .weight_decay = 0.1});
  descend<SGD>(all, "SGD Nesterov", SGDOptions{.momentum = 0.5, .nesterov = true});
  descend<Adam>(all, "Adam", AdamOptions{.lr = 0.1, .weight_decay = 0.1});
  descend<Adam>(all, "Adam clipped", AdamOptions{.max_grad_norm = 3});
  descend<AdamW>(all, "AdamW", AdamOptions{});
  descend<AdamW>(all, "AdamW in groups", AdamOptions{.lr = 0.1, .groups = {{.prefix = "vector", .lr_scale = 0.5, .weight_decay = 0}}});
  descend<Muon>(all, "Muon", MuonOptions{});
  descend<Muon>(all, "Muon clipped", MuonOptions{.lr = 0.05, .momentum = 0.8, .ns_steps = 3, .max_grad_norm = 3});
  descend<RMSprop>(all, "RMSprop", RMSpropOptions{});
  descend<RMSprop>(all, "RMSprop centered", RMSpropOptions{.alpha = 0.9, .weight_decay = 0.1, .momentum = 0.5, .centered = true});
  descend<Adagrad>(all, "Adagrad", AdagradOptions{});
  descend<Adagrad>(all, "Adagrad decayed", AdagradOptions{.lr = 0.1, .lr_decay = 0.2, .weight_decay = 0.1, .initial_accumulator_value = 2});
  const std::map<std::string, Schedule> schedules{
      {"linear_decay", linear_decay(15)}, {"exponential_decay", exponential_decay(0.9)}, {"cosine_decay", cosine_decay(20, 0.1)},
      {"step_decay", step_decay(6, 0.5)}, {"inverse_sqrt", inverse_sqrt(5)}, {"warmup", warmup(5)}};
  // clang-format on
  for (const auto& [name, schedule] : schedules) descend<SGD>(all, name, SGDOptions{.lr = 0.1, .schedule = schedule});

  Descent stalled(all, "Plateau");
  std::optional<Plateau> plateau;
  stalled.run(SGD(stalled.params, {.lr = 0.1}), [&](Optimizer& optimizer, int step) {
    if (!plateau)
      plateau.emplace(optimizer, PlateauOptions{.factor = 0.5, .patience = 2, .cooldown = 1, .min_lr = 0.02});
    plateau->step(2 + std::sin(step));
  });

  Descent averaged(all, "MovingAverage");
  MovingAverage average(averaged.params, 0.8);
  averaged.run(SGD(averaged.params, {.lr = 0.1}), [&](Optimizer&, int) { average.update(); });
  average.swap();
  save_tensors(all, folder + "/optimizers.safetensors");
}
