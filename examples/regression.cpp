// Fits a line to noisy points.
#include <reel/reel.h>

using namespace reel;

int main() {
  Generator generator(1);
  const Tensor x = randn({1000, 1}, generator);
  const Tensor y = 3 * x + 2 + 0.01 * randn({1000, 1}, generator);

  ParameterStore params;
  const nn::Linear line(params.root(), 1, 1);
  optim::SGD sgd(params, {.lr = 0.1});
  for (int step = 0; step < 100; ++step) {
    Tape tape;
    sgd.step(tape.backward(mse_loss(line(x), y)));
  }
  fmt::print("y = {:.2f} x + {:.2f}\n", line.weight.item<float>(), line.bias.item<float>());
}
