// Weights go both ways between Reel and PyTorch. exchange.py trains this model there, and then runs this program, which
// computes logits with those weights, trains further, and saves its own weights for PyTorch to load.
//
//     exchange FOLDER
#include <reel/reel.h>

using namespace reel;

// The scopes have the names of the PyTorch module's attributes, and nothing else is needed.
struct Classifier {
  nn::Conv1d conv;
  nn::BatchNorm norm;
  nn::GRU gru;
  nn::Linear out;

  explicit Classifier(const Scope& scope)
      : conv(scope / "conv", 1, 8, 5, {.stride = 2}),
        norm(scope / "norm", 8),
        gru(scope / "gru", 8, 16),
        out(scope / "out", 16, 3) {}

  // signals [batch, 1, time] -> logits [batch, 3]
  Tensor operator()(const Tensor& signals) const {
    const Tensor features = relu(norm(conv(signals)));               // [batch, 8, steps]
    const Tensor last_state = gru(transpose(features, 1, 2)).state;  // [1, batch, 16]
    return out(squeeze(last_state, 0));
  }
};

int main(int argc, char** argv) try {
  if (argc != 2) throw Error("usage: exchange FOLDER; exchange.py runs it");
  const std::string folder = argv[1];
  const NamedTensors data = load_tensors(folder + "/data.safetensors");
  const Tensor& signals = data.at("signals");
  const Tensor& classes = data.at("classes");

  ParameterStore params;
  const Classifier model(params.root());
  load(params, folder + "/pytorch.safetensors");
  NamedTensors logits{{"before", model(signals)}};

  optim::Adam adam(params, {.lr = 1e-2});
  Generator generator;
  for (int step = 0; step < 50; ++step) {
    const Training training(generator);
    Tape tape;
    adam.step(tape.backward(cross_entropy(model(signals), classes)));
  }
  logits["after"] = model(signals);
  save(params, folder + "/reel.safetensors");
  save_tensors(logits, folder + "/logits.safetensors");
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
