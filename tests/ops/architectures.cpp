#include "architectures.h"

#include <reel/models/seq2seq/recurrent.h>
#include <reel/models/seq2seq/transformer.h>

#include <cmath>

using namespace reel;

namespace {

using Loss = std::function<Tensor()>;
constexpr int64_t batch = 2, classes = 10, vocabulary = 50;

Loss classifying(const Function& model, const Tensor& x, Generator& generator) {
  const Tensor logits = model(x);
  const Tensor labels = randint(0, classes, select(logits, -1, 0).shape(), generator);
  return [=] { return cross_entropy(model(x), labels); };
}

Loss mlp(const Scope& s, Generator& generator, int64_t width) {
  const nn::Sequential model{
      nn::Linear(s / 0, 784, width),    relu, nn::Linear(s / 2, width, width), tanh, nn::Dropout(0.1),
      nn::Linear(s / 5, width, classes)};
  return classifying(model, randn({8, 784}, generator), generator);
}

Loss vae(const Scope& s, Generator& generator, int64_t width) {
  const nn::Linear encoder(s / "encoder", 784, width), to_mean(s / "mean", width, 20),
      to_log_var(s / "log_var", width, 20);
  const nn::Sequential decoder{nn::Linear(s / "up", 20, width), relu, nn::Linear(s / "out", width, 784)};
  return [=, x = rand({8, 784}, generator)] {
    const Tensor h = relu(encoder(x));
    const Tensor mu = to_mean(h);
    const Tensor log_var = to_log_var(h);
    const Tensor z = mu + exp(log_var / 2) * randn_like(mu, *training_generator());
    return binary_cross_entropy_with_logits(decoder(z), x, Reduction::sum) -
           sum(1 + log_var - square(mu) - exp(log_var)) / 2;
  };
}

Loss convolutions(const Scope& s, Generator& generator, int64_t width) {
  const nn::Sequential model{nn::Conv2d(s / 0, 3, width / 4, 3, {.padding = 1}),
                             nn::BatchNorm(s / 1, width / 4),
                             relu,
                             [](const Tensor& x) { return max_pool2d(x, 2); },
                             nn::Conv2d(s / 4, width / 4, width, 3, {.padding = 1}),
                             nn::BatchNorm(s / 5, width),
                             relu,
                             [](const Tensor& x) {
                               return mean(x, {2, 3});
                             },
                             nn::Linear(s / 8, width, classes)};
  return classifying(model, randn({4, 3, 16, 16}, generator), generator);
}

template <class Layer>
Loss recurrent(const Scope& s, Generator& generator, int64_t width, int64_t time) {
  const Layer layer(s / "rnn", 32, width);
  const nn::Linear out(s / "out", width, classes);
  return classifying([=](const Tensor& x) { return out(layer(x).output); }, randn({batch, time, 32}, generator),
                     generator);
}

/// Self-attention from its ops, with no norm and no residual.
Loss bare_attention(const Scope& s, Generator& generator, int64_t width, int64_t time) {
  const nn::Linear query(s / "query", width, width), key(s / "key", width, width), value(s / "value", width, width);
  const nn::Linear out(s / "out", width, classes);
  const auto model = [=](const Tensor& x) {
    return out(matmul(softmax(matmul(query(x), transpose(key(x), 1, 2)) / std::sqrt(width), -1), value(x)));
  };
  return classifying(model, randn({batch, time, width}, generator), generator);
}

Loss encoder(const Scope& s, Generator& generator, int64_t width, int64_t time) {
  const nn::TransformerEncoder stack(s / "encoder", width, 4, 2);
  const nn::Linear out(s / "out", width, classes);
  return classifying([=](const Tensor& x) { return out(stack(x)); }, randn({batch, time, width}, generator), generator);
}

/// A gated cell from small ops, whose loss is at the last step alone, so that the early steps barely reach it.
Loss gate(const Scope& s, Generator& generator, int64_t width, int64_t time) {
  const nn::Linear gate(s / "gate", width + 32, width), update(s / "update", width + 32, width);
  const nn::Linear out(s / "out", width, classes);
  const auto model = [=](const Tensor& x) {
    Tensor h = zeros({batch, width});
    for (const Tensor& step : unbind(x, 1)) {
      const Tensor both = cat({step, h}, 1);
      h = h + sigmoid(gate(both) - 2) * (tanh(update(both)) - h);
    }
    return out(h);
  };
  return classifying(model, randn({batch, time, 32}, generator), generator);
}

template <class Model, class Config>
Loss translating(const Scope& s, Generator& generator, Config config, int64_t time) {
  config.source_vocab = config.target_vocab = vocabulary;
  const auto sentences = [&] {
    return optim::Sequences{randint(4, vocabulary, {batch, time}, generator), tensor<int64_t>({time - 3, time})};
  };
  return [model = Model(s, config), source = sentences(), target = sentences()] {
    return model.loss(source, target, 0.1);
  };
}

}  // namespace

std::vector<Architecture> architectures(int64_t shrink) {
  using seq2seq::Recurrent;
  const int64_t time = std::max<int64_t>(100 / shrink, 5);
  const int64_t small = 256 / shrink;
  return {
      {"MLP", [=](auto& s, auto& g) { return mlp(s, g, 4 * small); }},
      {"VAE", [=](auto& s, auto& g) { return vae(s, g, 400 / shrink); }},
      {"convolutions", [=](auto& s, auto& g) { return convolutions(s, g, small); }},
      {"LSTM", [=](auto& s, auto& g) { return recurrent<nn::LSTM>(s, g, 2 * small, time); }},
      {"GRU", [=](auto& s, auto& g) { return recurrent<nn::GRU>(s, g, 2 * small, time); }},
      {"attention without norms", [=](auto& s, auto& g) { return bare_attention(s, g, 2 * small, time); }},
      {"attention with norms", [=](auto& s, auto& g) { return encoder(s, g, small, time); }},
      {"gate", [=](auto& s, auto& g) { return gate(s, g, small, time); }},
      {"Luong", [=](auto& s, auto& g) { return translating<Recurrent>(s, g, seq2seq::luong_preset(small), time); }},
      {"Bahdanau",
       [=](auto& s, auto& g) { return translating<Recurrent>(s, g, seq2seq::bahdanau_preset(small), time); }},
      {"Transformer",
       [=](auto& s, auto& g) {
         return translating<seq2seq::Transformer>(s, g, seq2seq::TransformerConfig{.hidden = small}, time);
       }},
  };
}
