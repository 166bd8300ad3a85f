#include "workloads.h"

#include <reel/models/seq2seq/model.h>
#include <reel/models/text/tokenizer.h>
#include <reel/reel.h>

#include <algorithm>
#include <memory>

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

struct Seq2Seq {
  ParameterStore params;
  seq2seq::Model model;
  optim::Adam adam{params, {.lr = 1e-4, .max_grad_norm = 1}};
  Generator generator;

  explicit Seq2Seq(const seq2seq::Config& config) : model(params.root(), config) {}
};

seq2seq::Config sized(seq2seq::Config config, int64_t vocab, double dropout) {
  config.source_vocab = config.target_vocab = vocab;
  config.dropout = dropout;
  return config;
}

Work training(const seq2seq::Config& config, int64_t shortest, int64_t longest) {
  const auto run = std::make_shared<Seq2Seq>(config);
  const Rows sources = token_rows(64, shortest, longest, config.source_vocab, run->generator);
  Rows targets = token_rows(64, shortest, longest, config.target_vocab, run->generator);
  std::ranges::reverse(targets);
  int64_t tokens = 0;
  for (auto& target : targets) {
    tokens += std::ssize(target);
    target.insert(target.begin(), text::start_id);
  }
  const auto step = [run, source = optim::pad_sequences(sources), target = optim::pad_sequences(targets)] {
    const Training training(run->generator);
    Tape tape;
    run->adam.step(tape.backward(run->model.loss(source, target, 0.1)));
  };
  return {step, tokens, "target tokens/s"};
}

Work decoding(int64_t rows) {
  const auto run = std::make_shared<Seq2Seq>(sized(seq2seq::luong_preset(256), 8000, 0));
  const auto decode = [run, rows, source = optim::pad_sequences(token_rows(rows, 16, 16, 8000, run->generator))] {
    search::beam_search(run->model, source, std::vector<int64_t>(rows, 16),
                        {.beam = 5, .banned = {text::pad_id, text::start_id, text::end_id}});
  };
  return {decode, rows, "sentences/s"};
}

/// Forward and backward of 100 steps of a gated cell written from small ops: batch 1, width 32.
Work small_ops() {
  const ParameterStore params;
  std::vector<Tensor> w;
  for (const char* name : {"0", "1", "2", "3"})
    w.push_back(params.root().parameter(name, {32, 32}, init::normal(0, 0.1)));
  Generator generator;
  const auto step = [w, inputs = unbind(randn({100, 1, 32}, generator))] {
    Tape tape;
    Tensor h = zeros({1, 32});
    for (const Tensor& x : inputs) {
      const Tensor gate = sigmoid(matmul(x, w[0]) + matmul(h, w[1]));
      h = h + gate * (tanh(matmul(x, w[2]) + matmul(h, w[3])) - h);
    }
    static_cast<void>(tape.backward(sum(h)));
  };
  return {step, 100, "cell steps/s"};
}

}  // namespace

std::vector<Workload> workloads() {
  return {
      {"train-dot", [] { return training(sized(seq2seq::dot_preset(256), 8000, 0), 12, 19); }},
      {"train-luong", [] { return training(sized(seq2seq::luong_preset(256), 8000, 0.3), 12, 19); }},
      {"train-small", [] { return training(sized(seq2seq::luong_preset(128), 64, 0.1), 6, 9); }},
      {"decode-one", [] { return decoding(1); }},
      {"decode-batch", [] { return decoding(32); }},
      {"small-ops", small_ops},
  };
}

}  // namespace bench
