#include <reel/models/search/beam_search.h>
#include <reel/models/search/sampling.h>
#include <reel/models/seq2seq/names.h>

#include "testing.h"

namespace {

using optim::pad_sequences;
using seq2seq::Recurrent;
using seq2seq::RecurrentConfig;

const std::vector<Ids> sources{{4, 5, 3}, {5, 4, 4, 1, 3}, {3}}, targets{{2, 5, 4, 4, 3}, {2, 3}, {2, 4, 3}};

/// Each preset, a deeper luong and two local ones, with each kind of attention; then Transformers.
void each_variant(DType dtype, const auto& check) {
  for (RecurrentConfig config : {seq2seq::dot_preset(4), seq2seq::luong_preset(4), seq2seq::bahdanau_preset(4),
                                 RecurrentConfig{.hidden = 2, .layers = 2}, RecurrentConfig{.hidden = 4, .window = 2},
                                 RecurrentConfig{.hidden = 2, .decoder = seq2seq::Decoder::plain, .window = 1}}) {
    for (const auto& [name, score] : seq2seq::attention_names()) {
      if (config.window > 0 && !score) continue;
      INFO(
          fmt::format("{} layers, decoder {}, {}, window {}", config.layers, int(config.decoder), name, config.window));
      config.source_vocab = config.target_vocab = 6;
      config.attention = score;
      config.dropout = 0.2;
      ParameterStore params({.dtype = dtype});
      check(Recurrent(params.root(), config), params);
    }
  }
  using enum seq2seq::Positions;
  using Config = seq2seq::TransformerConfig;
  for (Config config :
       {Config{.layers = 2},
        Config{.layers = 1, .positions = learned, .norm_first = false, .shared_table = false, .max_positions = 9},
        Config{.layers = 1,
        .positions = relative,
        .tied_output = false,
        .decoder_layers = 2,
        .head_size = 3,
        .activation = nn::Activation::gelu_tanh,
        .gated = true,
        .buckets = 4,
        .max_distance = 5,
        .rms_norm = true,
        .bias = false,
        .final_dropout = true,
        .scaled_scores = false,
        .scaled_embeddings = false,
        .scaled_output = true}}) {
    INFO("a Transformer with positions " << int(config.positions));
    config.source_vocab = config.target_vocab = 6;
    config.hidden = 4, config.heads = 2, config.feed_forward = 5;
    ParameterStore params({.dtype = dtype});
    check(seq2seq::Transformer(params.root(), config), params);
  }
}

}  // namespace

TEST_CASE("every seq2seq variant passes gradcheck with padding and dropout") {
  each_variant(DType::f64, [](const auto& model, ParameterStore& params) {
    Generator generator(1);
    const Training training(generator);
    const auto loss = [&] { return model.loss(pad_sequences(sources), pad_sequences(targets), 0.1); };
    CHECK_THAT(gradcheck(loss, params), Passes());
    Tape tape;
    const Gradients gradients = tape.backward(loss());
    for (const Parameter& p : params.parameters()) CHECK(gradients.contains(p.value));
  });
}

TEST_CASE("a batch's loss is the mean by tokens of its rows' losses alone") {
  each_variant(DType::f32, [](const auto& model, ParameterStore&) {
    Tensor sum = zeros({});
    for (size_t i = 0; i < sources.size(); ++i) {
      sum += model.loss(pad_sequences({sources[i]}), pad_sequences({targets[i]})) * (targets[i].size() - 1);
    }
    CHECK_THAT(model.loss(pad_sequences(sources, 5), pad_sequences(targets, 5)), Near(sum / 7));
  });
}

TEST_CASE("search gives the score of forced decoding whatever shares the batch") {
  each_variant(DType::f64, [](const auto& model, ParameterStore& params) {
    Generator generator(3);
    for (const Parameter& p : params.parameters()) p.value.assign(randn(p.value.shape(), generator));
    const search::Request request{{{4, 3}, {7, 5}, {2, 1}}, 2, 3};
    const auto found = search::beam_search(model, pad_sequences(sources), request, {.beam = 3});
    // Search goes step by step, as through a Transformer's cache, and the loss takes a whole target at once.
    const std::vector<Ids> outputs{found[0][0].ids, found[1][0].ids, found[2][0].ids};
    const auto scored = search::force(model, pad_sequences(sources), request, outputs);
    for (size_t i = 0; i < sources.size(); ++i) {
      const auto source = pad_sequences({sources[i]});
      CHECK(outputs[i] == search::beam_search(model, source, {{request.sentences[i]}, 2, 3}, {.beam = 3})[0][0].ids);
      Ids forced = outputs[i];
      forced.insert(forced.begin(), 2);
      forced.push_back(3);
      CHECK_THAT(-model.loss(source, pad_sequences({forced})), Near({scored[i].score}, 1e-12));
      if (std::ssize(outputs[i]) == request.sentences[i].max_length) forced.pop_back();
      CHECK_THAT(-model.loss(source, pad_sequences({forced})), Near({found[i][0].score}, 1e-12));
    }
  });
}

TEST_CASE("Bahdanau's decoder attends before it reads a token and Luong's after") {
  for (RecurrentConfig config : {seq2seq::bahdanau_preset(4), seq2seq::luong_preset(4)}) {
    config.source_vocab = config.target_vocab = 6;
    const ParameterStore params;
    const Recurrent model(params.root(), config);
    const auto attention_at = [&](int64_t token) {
      Recurrent::State state = model.encode(pad_sequences({sources[1]}));
      return model.step(state, i64({token})).attention.to_vector<float>();
    };
    CHECK((attention_at(4) == attention_at(5)) == (config.decoder == seq2seq::Decoder::bahdanau));
  }
}
