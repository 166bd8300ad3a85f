// A variational autoencoder (Kingma and Welling 2014) on Fashion-MNIST. It writes a picture of 64 of its samples.
//
//     vae [PICTURE.png [EPOCHS [TRAINING IMAGES [FOLDER]]]]
#include <reel/core/file.h>
#include <reel/reel.h>

#include <cmath>

#include "fashion_mnist.h"

using namespace reel;
using distributions::Bernoulli;
using distributions::Normal;

constexpr int64_t side = 28;
constexpr int64_t pixels = side * side;
constexpr int64_t hidden = 400;
constexpr int64_t latent = 20;

struct VAE {
  nn::Sequential encoder, decoder;
  Normal prior{0, 1};

  explicit VAE(const Scope& scope)
      : encoder{nn::Linear(scope / "encoder" / 0, pixels, hidden), relu,
                nn::Linear(scope / "encoder" / 2, hidden, 2 * latent)},
        decoder{nn::Linear(scope / "decoder" / 0, latent, hidden), relu,
                nn::Linear(scope / "decoder" / 2, hidden, pixels)} {}

  // images [batch, pixels] -> a distribution over codes [batch, latent]
  Normal posterior(const Tensor& images) const {
    const auto [mean, log_deviation] = chunk<2>(encoder(images), -1);
    return {mean, exp(log_deviation)};
  }

  Bernoulli likelihood(const Tensor& codes) const { return Bernoulli({.logits = decoder(codes)}); }

  // Minus the evidence lower bound, in nats for an image.
  Tensor loss(const Tensor& images, Generator& generator) const {
    const Normal q = posterior(images);
    const Tensor reconstruction = sum(likelihood(q.rsample(generator)).log_prob(images), -1);
    return mean(sum(kl_divergence(q, prior), -1) - reconstruction);
  }

  // Minus the importance-weighted bound (Burda, Grosse and Salakhutdinov 2016).
  Tensor weighted_loss(const Tensor& images, int64_t draws, Generator& generator) const {
    const Normal q = posterior(images);
    const Tensor codes = q.sample(generator, {draws});
    const Tensor log_weights =
        sum(likelihood(codes).log_prob(images), -1) + sum(prior.log_prob(codes) - q.log_prob(codes), -1);
    return std::log(draws) - mean(logsumexp(log_weights, 0));
  }
};

std::string big_endian(uint32_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16), static_cast<char>(number >> 8),
          static_cast<char>(number)};
}

std::string png_chunk(const std::string& kind, const std::string& data) {
  const std::string body = kind + data;
  return big_endian(data.size()) + body +
         big_endian(crc32(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

// grey [height, width], from 0 to 1
void write_png(const std::string& path, const Tensor& grey) {
  // Each row starts with the number of its filter, which is 0.
  const std::vector<int64_t> levels = round(255 * pad(grey, {1, 0})).to_vector<int64_t>();
  const std::vector<Bytef> rows(levels.begin(), levels.end());
  uLongf size = compressBound(rows.size());
  std::string packed(size, '\0');
  const int status = compress(reinterpret_cast<Bytef*>(packed.data()), &size, rows.data(), rows.size());
  if (status != Z_OK) throw Error("out of memory");
  packed.resize(size);
  const std::string eight_bit_grey{8, 0, 0, 0, 0};
  const std::string header = big_endian(grey.size(1)) + big_endian(grey.size(0)) + eight_bit_grey;
  write_file(path, "\x89PNG\r\n\x1a\n" + png_chunk("IHDR", header) + png_chunk("IDAT", packed) + png_chunk("IEND", ""));
}

int main(int argc, char** argv) try {
  constexpr int64_t batch_size = 100;
  constexpr int64_t tiles = 8;
  const std::string picture = argc > 1 ? argv[1] : "samples.png";
  const int64_t epochs = argc > 2 ? std::stoi(argv[2]) : 6;
  const int64_t count = argc > 3 ? std::stoi(argv[3]) : 60'000;
  const std::string folder = argc > 4 ? argv[4] : fashion_mnist_folder;
  const Tensor train = flatten(read_images(folder + "/train", count), 1) / 255;
  const Tensor test = flatten(read_images(folder + "/t10k", 10'000), 1) / 255;

  ParameterStore params({.seed = 1});
  const VAE model(params.root());
  optim::Adam adam(params, {.lr = 2e-3, .schedule = optim::cosine_decay(epochs * count / batch_size + 1)});
  Generator generator(1);
  for (int64_t epoch = 1; epoch <= epochs; ++epoch) {
    for (const Tensor& rows : split(randperm(count, generator), batch_size)) {
      Tape tape;
      adam.step(tape.backward(model.loss(index_select(train, 0, rows), generator)));
    }
    fmt::print("epoch {}: test loss {:.1f} nats\n", epoch, model.loss(test, generator).item<double>());
  }

  const Tensor samples = model.likelihood(model.prior.sample(generator, {tiles * tiles, latent})).probs();
  write_png(picture,
            reshape(transpose(reshape(samples, {tiles, tiles, side, side}), 1, 2), {tiles * side, tiles * side}));
  fmt::print("wrote {}\n", picture);

  // Mathematics puts four losses in order. No model beats the pixels' own entropy, more draws tighten the bound, and
  // only by using its codes can a model beat the mean image, which is the best that independent pixels can do.
  const Tensor some = slice(test, 0, 0, 1000);
  const auto entropy = mean(sum(Bernoulli({.probs = some}).entropy(), -1)).item<double>();
  const auto weighted = model.weighted_loss(some, 20, generator).item<double>();
  const auto bound = model.loss(some, generator).item<double>();
  const auto independent = sum(Bernoulli({.probs = mean(some, 0)}).entropy()).item<double>();
  fmt::print("on 1,000 test images: entropy {:.1f} < 20 draws {:.1f} < one draw {:.1f} < independent pixels {:.1f}\n",
             entropy, weighted, bound, independent);
  const bool closes_half_the_gap = bound < (entropy + independent) / 2;
  if (!(entropy < weighted && weighted < bound && closes_half_the_gap)) {
    throw Error("the model has not learned as it should");
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
