#include "workloads.h"
#include <reel/models/seq2seq/transformer.h>

#include <reel/models/search/beam_search.h>
#include <reel/models/seq2seq/recurrent.h>
#include <reel/models/text/tokenizer.h>

#include <algorithm>
#include <memory>

#include "handwritten.h"
#include "resnet.h"

namespace bench {
namespace {

using namespace reel;
using Rows = std::vector<std::vector<int64_t>>;

/// Row i holds shortest + i % (longest - shortest + 1) random tokens.
Rows token_rows(int64_t count, int64_t shortest, int64_t longest, int64_t vocab, Generator& generator) {
  Rows rows(count);
  for (int64_t i = 0; i < count; ++i) {
    rows[i] =
        randint(text::first_text_id, vocab, {shortest + i % (longest - shortest + 1)}, generator).to_vector<int64_t>();
  }
  return rows;
}

template <class Config>
Config sized(Config config, int64_t vocab, double dropout) {
  config.source_vocab = config.target_vocab = vocab;
  config.dropout = dropout;
  if constexpr (requires { config.inner_dropout; }) config.inner_dropout = dropout;
  return config;
}

template <class Model>
Work training(const auto& preset, int64_t shortest, int64_t longest, const Variation& v) {
  const auto config = sized(preset, preset.source_vocab * v.vocab, v.dropout ? preset.dropout : 0);
  const auto params = std::make_shared<ParameterStore>();
  const Model model(params->root(), config);
  const auto adam = std::make_shared<optim::Adam>(*params, optim::AdamOptions{.lr = 1e-4, .max_grad_norm = 1});
  Generator generator;
  const auto rows = [&] {
    return token_rows(64 * v.batch, shortest * v.length, longest * v.length, config.source_vocab, generator);
  };
  const optim::Sequences source = optim::pad_sequences(rows());
  Rows targets = rows();
  std::ranges::reverse(targets);
  int64_t tokens = 0;
  for (auto& row : targets) {
    tokens += std::ssize(row);
    row.insert(row.begin(), text::start_id);
  }
  const optim::Sequences target = optim::pad_sequences(targets);
  const auto step = [=]() mutable {
    const Training training(generator);
    Tape tape;
    const Tensor loss = model.loss(source, target, 0.1);
    adam->step(tape.backward(loss));
    return loss;
  };
  return {step, tokens, "target tokens/s", params, {{"source", source.ids}, {"target", target.ids}}};
}

/// A step of SGD with momentum on 16 images.
Work image_training(const Variation& v) {
  const auto params = std::make_shared<ParameterStore>();
  const ResNet model(params->root());
  const auto sgd = std::make_shared<optim::SGD>(*params, optim::SGDOptions{.lr = 1e-4, .momentum = 0.9});
  Generator generator;
  const Tensor images = randn({16 * v.batch, 3, 224, 224}, generator);
  const Tensor labels = randint(0, 1000, {images.size(0)}, generator);
  const auto step = [=]() mutable {
    const Training training(generator);
    Tape tape;
    const Tensor loss = cross_entropy(model(images), labels);
    sgd->step(tape.backward(loss));
    return loss;
  };
  return {step, images.size(0), "images/s", params, {{"source", images}, {"target", labels}}};
}

Work decoding(int64_t sentences, const Variation& v) {
  const int64_t rows = sentences * v.batch, length = 16 * v.length, vocab = 8000 * v.vocab;
  const auto params = std::make_shared<ParameterStore>();
  const seq2seq::Recurrent model(params->root(), sized(seq2seq::luong_preset(256), vocab, 0));
  Generator generator;
  const optim::Sequences source = optim::pad_sequences(token_rows(rows, length, length, vocab, generator));
  const auto decode = [=] {
    const search::Request request{.sentences = std::vector(rows, search::Sentence{length}),
                                  .start = text::start_id,
                                  .end = text::end_id,
                                  .banned = {text::pad_id, text::start_id, text::end_id}};
    Rows beams;
    for (auto& list : search::beam_search(model, source, request, {.beam = 5})) beams.push_back(list[0].ids);
    return optim::pad_sequences(beams).ids;
  };
  return {decode, rows, "sentences/s", params, {{"source", source.ids}}};
}

/// Forward and backward of 100 steps of a gated cell written from small ops: batch 1, width 32.
Work small_ops(const Variation& v) {
  const auto params = std::make_shared<ParameterStore>();
  std::vector<Tensor> w;
  for (const char* name : {"0", "1", "2", "3"}) {
    w.push_back(params->root().parameter(name, {32, 32}, init::normal(0, 0.1)));
  }
  Generator generator;
  const Tensor sequence = randn({100 * v.length, v.batch, 32}, generator);
  const auto step = [w, inputs = unbind(sequence)] {
    Tape tape;
    Tensor h = zeros_like(inputs[0]);
    for (const Tensor& x : inputs) {
      const Tensor gate = sigmoid(matmul(x, w[0]) + matmul(h, w[1]));
      h = h + gate * (tanh(matmul(x, w[2]) + matmul(h, w[3])) - h);
    }
    const Tensor loss = sum(h);
    static_cast<void>(tape.backward(loss));
    return loss;
  };
  return {step, sequence.size(0), "cell steps/s", params, {{"source", sequence}}};
}

}  // namespace

std::vector<Workload> workloads() {
  using seq2seq::dot_preset, seq2seq::luong_preset, seq2seq::Recurrent;
  return {
      {"train-dot", [](auto& v) { return training<Recurrent>(sized(dot_preset(256), 8000, 0), 12, 19, v); }},
      {"train-luong", [](auto& v) { return training<Recurrent>(sized(luong_preset(256), 8000, 0.3), 12, 19, v); }},
      {"train-handwritten",
       [](auto& v) { return training<Handwritten>(sized(luong_preset(256), 8000, 0.3), 12, 19, v); }},
      {"train-small", [](auto& v) { return training<Recurrent>(sized(luong_preset(128), 64, 0.1), 6, 9, v); }},
      {"train-transformer",
       [](auto& v) {
         const seq2seq::TransformerConfig config{.positions = seq2seq::Positions::learned,
                                                 .max_positions = 256 * v.length};
         return training<seq2seq::Transformer>(sized(config, 8000, 0.1), 12, 19, v);
       }},
      {"train-resnet", image_training},
      {"decode-one", [](auto& v) { return decoding(1, v); }},
      {"decode-batch", [](auto& v) { return decoding(32, v); }},
      {"small-ops", small_ops},
  };
}

}  // namespace bench
