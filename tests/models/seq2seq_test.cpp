#include <reel/models/seq2seq/names.h>
#include <reel/models/seq2seq/training.h>

#include "testing.h"

namespace {

using optim::pad_sequences;
using seq2seq::Config;
using seq2seq::Model;
using seq2seq::Translator;

const std::vector<Ids> sources{{4, 5, 3}, {5, 4, 4, 1, 3}, {3}}, targets{{2, 5, 4, 4, 3}, {2, 3}, {2, 4, 3}};

/// Both presets with each kind of attention, and a deeper luong.
void each_variant(DType dtype, const std::function<void(const Model&, ParameterStore&)>& check) {
  for (Config config : {seq2seq::dot_preset(4), seq2seq::luong_preset(4), Config{.hidden = 2, .layers = 2}}) {
    for (const auto& [name, score] : seq2seq::attention_names()) {
      INFO(config.layers << " layers, input feeding " << config.input_feeding << ", attention " << name);
      config.source_vocab = config.target_vocab = 6;
      config.attention = score;
      config.dropout = 0.2;
      ParameterStore params({.dtype = dtype});
      check(Model(params.root(), config), params);
    }
  }
}

std::vector<text::Pair> reversals(int count, uint64_t seed) {
  Generator generator(seed);
  std::vector<text::Pair> pairs(count);
  for (auto& [word, backwards] : pairs) {
    for (uint64_t n = 2 + generator() % 4; n > 0; --n) word += static_cast<char>('a' + generator() % 6);
    backwards.assign(word.rbegin(), word.rend());
  }
  return pairs;
}

seq2seq::TrainOptions quick(int64_t steps) {
  return {.model = {.hidden = 32, .dropout = 0.05},
          .source_tokens = text::Tokens::character,
          .target_tokens = text::Tokens::character,
          .steps = steps,
          .batch = 32,
          .lr = 2e-2};
}

std::vector<float> weights_of(const Translator& translator) {
  std::vector<Tensor> all;
  for (const Parameter& p : translator.params().parameters()) all.push_back(flatten(p.value));
  return cat(all).to_vector<float>();
}

}  // namespace

TEST_CASE("every seq2seq variant passes gradcheck with padding and dropout") {
  each_variant(DType::f64, [](const Model& model, ParameterStore& params) {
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
  each_variant(DType::f32, [](const Model& model, ParameterStore&) {
    Tensor sum = zeros({});
    for (size_t i = 0; i < sources.size(); ++i) {
      sum += model.loss(pad_sequences({sources[i]}), pad_sequences({targets[i]})) * (targets[i].size() - 1);
    }
    CHECK_THAT(model.loss(pad_sequences(sources, 5), pad_sequences(targets, 5)), Near(sum / 7));
  });
}

TEST_CASE("search gives the score of forced decoding whatever shares the batch") {
  each_variant(DType::f64, [](const Model& model, ParameterStore& params) {
    Generator generator(3);
    for (const Parameter& p : params.parameters()) p.value.assign(randn(p.value.shape(), generator));
    const Ids limits{4, 7, 2};
    const auto found = search::beam_search(model, pad_sequences(sources), limits, {.beam = 3});
    for (size_t i = 0; i < sources.size(); ++i) {
      const auto source = pad_sequences({sources[i]});
      CHECK(found[i].ids == search::beam_search(model, source, {limits[i]}, {.beam = 3})[0].ids);
      Ids forced = found[i].ids;
      if (std::ssize(forced) < limits[i]) forced.push_back(3);
      forced.insert(forced.begin(), 2);
      CHECK_THAT(-model.loss(source, pad_sequences({forced})), Near({found[i].score}, 1e-12));
    }
  });
}

TEST_CASE("a trained translator reverses words that it never saw and survives its folder") {
  const Scratch scratch;
  seq2seq::train(reversals(1500, 1), {}, quick(300)).save(scratch / "model");
  const Translator translator = Translator::load(scratch / "model");
  const auto found = translator.translate({"fedab", "", "cabfe", " "}, {.attention = true});
  CHECK(found[0].text == "badef");
  CHECK(found[2].text == "efbac");
  CHECK((found[1].text + found[3].text).empty());
  CHECK_THAT(sum(found[0].attention, 1), Near({1, 1, 1, 1, 1}));
  CHECK(translator.translate({std::string(600, 'a')}, {.beam = 1})[0].cut);
}

TEST_CASE("one seed gives the same bits and validating changes none of them") {
  const auto pairs = reversals(100, 1);
  seq2seq::TrainOptions options = quick(12);
  const std::vector<float> plain = weights_of(seq2seq::train(pairs, {}, options));
  CHECK(weights_of(seq2seq::train(pairs, pairs, options)) == plain);
  options.seed = 2;
  CHECK(weights_of(seq2seq::train(pairs, {}, options)) != plain);
}

TEST_CASE("training ends with the epoch that did best on dev") {
  std::vector<text::Pair> pairs(32, {"a", "b"});
  pairs.push_back({"c", "ccc"});
  seq2seq::TrainOptions options = quick(40);
  double least = inf, last = 0;
  std::vector<float> best;
  options.on_epoch = [&](const seq2seq::EpochReport& report) {
    last = report.dev_loss.value_or(inf);
    if (last < least) least = last, best = weights_of(report.translator);
  };
  CHECK(weights_of(seq2seq::train(pairs, {{"a", "cc"}}, options)) == best);
  CHECK(least < last);
}

TEST_CASE("a damaged model folder is refused with the file's name") {
  const Scratch scratch;
  seq2seq::train(reversals(10, 1), {}, quick(1)).save(scratch / "model");
  for (const std::string name : {"config.json", "model.safetensors", "source.tokenizer", "target.tokenizer"}) {
    const std::string path = scratch / "model/" + name, bytes = read_file(path);
    write_file(path, bytes.substr(0, bytes.size() / 2));
    CHECK_THROWS_WITH(Translator::load(scratch / "model"), Says(name));
    std::filesystem::remove(path);
    CHECK_THROWS_WITH(Translator::load(scratch / "model"), Says(name));
    write_file(path, bytes);
  }
  std::string config = read_file(scratch / "model/config.json");
  scratch.write("model/config.json", config.replace(config.find("\"version\": 1"), 12, "\"version\": 2"));
  CHECK_THROWS_WITH(Translator::load(scratch / "model"), Says("version 2"));
}
