// What activation checkpointing saves and costs, in one backward pass through a deep residual network.
//
//     reel-bench-checkpoint BLOCKS_IN_A_SEGMENT    0 for no checkpointing
#include <reel/reel.h>

#include <algorithm>
#include <chrono>

using namespace reel;

int main(int argc, char** argv) {
  constexpr int64_t blocks = 32, rows = 2048, width = 256;
  const int64_t per_segment = argc > 1 ? std::stoi(argv[1]) : 0;
  ParameterStore params;
  nn::Sequential network, segment;
  for (int64_t i = 0; i < blocks; ++i) {
    const Scope scope = params.root() / i;
    const nn::Sequential branch{nn::LayerNorm(scope / 0, width), nn::Linear(scope / 1, width, 4 * width), relu,
                                nn::Linear(scope / 3, 4 * width, width)};
    segment.layers.emplace_back([=](const Tensor& x) { return x + branch(x); });
    if (std::ssize(segment.layers) < per_segment && i + 1 < blocks) continue;
    network.layers.emplace_back([=](const Tensor& x) { return per_segment > 0 ? checkpoint(segment, x) : segment(x); });
    segment = {};
  }
  Generator generator;
  const Tensor x = randn({rows, width}, generator);
  std::vector<double> seconds;
  for (int repetition = 0; repetition < 5; ++repetition) {
    const auto start = std::chrono::steady_clock::now();
    Tape tape;
    static_cast<void>(tape.backward(mean(square(network(x)))));
    seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(seconds);
  fmt::print("{{\"seconds\": {:.3f}, \"peak_mib\": {}}}\n", seconds[2], memory_stats().peak_bytes >> 20);
}
