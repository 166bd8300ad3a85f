// reel-bench-ops: Reel's side of ops.py, which sends it one request to a line. It either prepares a case and writes its
// results, or times that case.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>

#include "records.h"

namespace {

using nlohmann::json;

/// MobileNetV2's inverted residual (Sandler et al. 2018)
Function inverted_residual(const Scope& scope, int64_t channels) {
  const int64_t expanded = 6 * channels;
  const auto relu6 = [](const Tensor& x) { return clamp(x, 0, 6); };
  // clang-format off
  const nn::Sequential layers{
      nn::Conv2d(scope / 0, channels, expanded, 1, {.bias = false}), nn::BatchNorm(scope / 1, expanded), relu6,
      nn::Conv2d(scope / 3, expanded, expanded, 3, {.padding = 1, .groups = expanded, .bias = false}),
      nn::BatchNorm(scope / 4, expanded), relu6,
      nn::Conv2d(scope / 6, expanded, channels, 1, {.bias = false}), nn::BatchNorm(scope / 7, channels)};
  // clang-format on
  return [=](const Tensor& x) { return x + layers(x); };
}

/// Liu et al. 2022
Function convnext_block(const Scope& scope, int64_t channels) {
  const nn::Sequential layers{nn::Conv2d(scope / 0, channels, channels, 7, {.padding = 3, .groups = channels}),
                              [](const Tensor& x) {
                                return permute(x, {0, 2, 3, 1});
                              },
                              nn::LayerNorm(scope / 2, channels),
                              nn::Linear(scope / 3, channels, 4 * channels),
                              gelu,
                              nn::Linear(scope / 5, 4 * channels, channels)};
  const Tensor gain = scope.parameter("gain", {channels}, init::constant(1));
  return [=](const Tensor& x) { return x + permute(gain * layers(x), {0, 3, 1, 2}); };
}

Function normalized_mlp(const Scope& scope, int64_t width) {
  // clang-format off
  return nn::Sequential{nn::Linear(scope / 0, width, width), nn::BatchNorm(scope / 1, width), relu,
                        nn::Linear(scope / 3, width, width), nn::BatchNorm(scope / 4, width), relu,
                        nn::Linear(scope / 6, width, 10)};
  // clang-format on
}

/// An op on its inputs. If it has parameters, it is a model: its forward pass infers, and backward is a training step.
class Case {
 public:
  explicit Case(const json& request) {
    NamedTensors given = load_tensors(request["inputs_file"]);
    const auto take = [&](const std::string& name) { return given.extract(name).mapped(); };
    for (size_t k = 0; const json& input : request["inputs"]) {
      const Shape shape = input["shape"].get<Ids>();
      Tensor x = permute(take(fmt::format("input {}", k)), input["order"].get<Ids>());
      if (x.size(-1) > shape[-1]) x = slice(x, -1, 0, shape[-1]);
      inputs_.push_back(expand(x, shape));
      are_watched_.push_back(input["is_watched"]);
      ++k;
    }
    upstream_ = take("upstream");
    choose(request["name"]);
    if (optimizer_) load(params_, given);
  }

  Tensor forward() { return op_(inputs_); }

  Inputs backward() {
    Tape tape;
    Inputs inputs = inputs_;
    Inputs watched;
    for (size_t k = 0; k < inputs.size(); ++k) {
      if (are_watched_[k]) watched.push_back(inputs[k] = tape.watch(inputs[k]));
    }
    if (!optimizer_) return tape.grad(op_(inputs), watched, {.upstream = upstream_});
    const Training training(generator_);
    const Gradients gradients = tape.backward(op_(inputs), upstream_);
    optimizer_->step(gradients);
    for (Tensor& x : watched) x = gradients[x];
    return watched;
  }

 private:
  void choose(const std::string& name) {
    static const std::vector<OpRecord> records = all_records();
    const auto record = std::ranges::find(records, name, &OpRecord::name);
    if (record != records.end()) {
      op_ = record->op;
    } else if (name == "+randn") {
      op_ = [this](const Inputs& x) { return randn_like(x[0], generator_); };
    } else if (name == "+Categorical sample") {
      op_ = [this](const Inputs& x) { return distributions::Categorical({.logits = x[0]}).sample(generator_); };
    } else {
      op_ = [model = model_named(name)](const Inputs& x) { return model(x[0]); };
      constexpr double lr = 1e-7;
      if (name.starts_with("+Adagrad")) {
        optimizer_ = std::make_unique<optim::Adagrad>(params_, optim::AdagradOptions{.lr = lr});
      } else {
        optimizer_ = std::make_unique<optim::SGD>(params_, optim::SGDOptions{.lr = lr});
      }
    }
  }

  Function model_named(const std::string& name) const {
    if (name.ends_with("on a million rows")) return nn::Embedding(params_.root(), 1'000'000, 32);
    if (name == "+MobileNetV2 block") return inverted_residual(params_.root(), inputs_[0].size(1));
    if (name == "+ConvNeXt block") return convnext_block(params_.root(), inputs_[0].size(1));
    if (name == "+MLP with BatchNorm") return normalized_mlp(params_.root(), inputs_[0].size(1));
    throw Error("there is no record '{}'", name);
  }

  Inputs inputs_;
  std::vector<bool> are_watched_;
  Tensor upstream_;
  std::function<Tensor(const Inputs&)> op_;
  ParameterStore params_{{.initialize = false}};
  std::unique_ptr<optim::Optimizer> optimizer_;
  Generator generator_;
};

/// The median, after one repetition to fill the caches.
double seconds_for(const std::function<void()>& work, int repetitions) {
  using Clock = std::chrono::steady_clock;
  work();
  std::vector<double> times(repetitions);
  for (double& time : times) {
    const Clock::time_point start = Clock::now();
    work();
    time = std::chrono::duration<double>(Clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

int main() try {
  std::unique_ptr<Case> current;
  for (std::string line; std::getline(std::cin, line);) {
    const json request = json::parse(line);
    double seconds = 0;
    if (request.contains("name")) {
      set_num_threads(request["threads"]);
      current = std::make_unique<Case>(request);
      NamedTensors results{{"output", current->forward()}};
      const Inputs gradients = request["has_backward"] ? current->backward() : Inputs();
      for (size_t k = 0; k < gradients.size(); ++k) results[fmt::format("gradient {}", k)] = gradients[k];
      save_tensors(results, request["results_file"]);
    } else if (request["with_backward"]) {
      seconds = seconds_for([&] { current->backward(); }, request["repetitions"]);
    } else {
      seconds = seconds_for([&] { current->forward(); }, request["repetitions"]);
    }
    std::cout << seconds << std::endl;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
