// A convolutional network on Fashion-MNIST.
//
//     cnn [EPOCHS [TRAINING IMAGES [f32|bf16 [FOLDER]]]]
#include <reel/reel.h>

#include <algorithm>
#include <chrono>

#include "fashion_mnist.h"

using namespace reel;

constexpr int64_t batch_size = 64;

struct Pictures {
  Tensor images;  // [count, 1, 28, 28]
  Tensor labels;  // [count]

  Pictures operator[](const Tensor& rows) const {
    return {index_select(images, 0, rows), index_select(labels, 0, rows)};
  }
};

Pictures read_pictures(const std::string& prefix, int64_t count) {
  constexpr int pixel_mean = 73;
  constexpr int pixel_deviation = 90;
  return {(read_images(prefix, count) - pixel_mean) / pixel_deviation, read_labels(prefix, count)};
}

// images [batch, 1, 28, 28] -> logits [batch, 10]. Each pooling halves the sides, to 14 and then to 7.
nn::Sequential make_network(const Scope& scope) {
  const auto pool = [](const Tensor& x) { return max_pool2d(x, 2); };
  // clang-format off
  return {nn::Conv2d(scope / 0, 1, 32, 3, {.padding = 1}), pool, relu,
          nn::Conv2d(scope / 3, 32, 64, 3, {.padding = 1}), pool, relu,
          [](const Tensor& x) { return flatten(x, 1); },
          nn::Linear(scope / 7, 64 * 7 * 7, 128), relu, nn::Dropout(0.3),
          nn::Linear(scope / 10, 128, 10)};
  // clang-format on
}

int64_t count_batches(int64_t rows) { return (rows + batch_size - 1) / batch_size; }

std::vector<Tensor> in_batches(const Tensor& rows) { return chunk(rows, count_batches(rows.numel())); }

double accuracy(const nn::Sequential& network, const Pictures& pictures) {
  int64_t right = 0;
  for (const Tensor& rows : in_batches(arange(pictures.labels.numel()))) {
    const Pictures batch = pictures[rows];
    right += sum(argmax(network(batch.images), -1) == batch.labels).item<int64_t>();
  }
  return 100.0 * static_cast<double>(right) / static_cast<double>(pictures.labels.numel());
}

int main(int argc, char** argv) try {
  const int64_t epochs = argc > 1 ? std::stoi(argv[1]) : 5;
  const int64_t count = argc > 2 ? std::stoi(argv[2]) : 60'000;
  const PrecisionGuard precision(argc > 3 && argv[3] == std::string("bf16") ? Precision::bf16 : Precision::f32);
  const std::string folder = argc > 4 ? argv[4] : fashion_mnist_folder;
  const Pictures train = read_pictures(folder + "/train", count);
  const Pictures test = read_pictures(folder + "/t10k", 10'000);

  ParameterStore params({.seed = 1});
  const nn::Sequential network = make_network(params.root());
  fmt::print("{}\n", params);
  optim::Adam adam(params, {.lr = 2e-3, .schedule = optim::cosine_decay(epochs * count_batches(count))});

  const auto start = std::chrono::steady_clock::now();
  Generator generator(1);
  for (int64_t epoch = 0; epoch < epochs; ++epoch) {
    for (const Tensor& rows : in_batches(randperm(count, generator))) {
      const Pictures batch = train[rows];
      const Training training(generator);
      Tape tape;
      adam.step(tape.backward(cross_entropy(network(batch.images), batch.labels)));
    }
  }
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  fmt::print("{:.0f} images/s, test accuracy {:.2f}%\n", static_cast<double>(epochs * count) / seconds,
             accuracy(network, test));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
