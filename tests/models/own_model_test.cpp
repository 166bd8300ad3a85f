#include <reel/models/seq2seq/training.h>

#include "testing.h"

namespace {

using seq2seq::Translator;

/// Its tokens are the digits.
struct Digits : text::Tokenizer {
  int64_t size() const override { return text::first_text_id + 10; }
  std::string token(int64_t id) const override {
    return id < text::first_text_id ? "" : std::to_string(id - text::first_text_id);
  }
  std::string serialize() const override { return "digits"; }

  Ids encode(std::string_view digits) const override {
    Ids ids;
    for (char digit : digits) ids.push_back(text::first_text_id + digit - '0');
    return ids;
  }

  std::string decode(const Ids& ids) const override {
    std::string digits;
    for (int64_t id : ids) digits += token(id);
    return digits;
  }
};

/// A decoder alone, from Reel's own layers.
struct Small : seq2seq::LanguageModel {
  Small(const Scope& scope, const seq2seq::Settings& s)
      : table(scope / "table", s.size("target_vocab"), s.size("hidden", 16)),
        positions(scope / "positions", 16, table.weight.size(1)),
        body(scope / "body", table.weight.size(1), 2, 1, {.dropout = 0, .norm_first = true}),
        out(scope / "out", table.weight.size(1), table.weight.size(0)) {}

  Tensor decode(const Tensor& ids, nn::TransformerCache& cache, Tensor*) const override {
    return body(table(ids) + positions(cache.next_positions(ids.size(1))), {.causal = true}, &cache);
  }

  const nn::Linear& head() const override { return out; }
  seq2seq::Limits limits() const override { return {16}; }

  nn::Embedding table, positions;
  nn::TransformerEncoder body;
  nn::Linear out;
};

/// Each pass gives the next of two sets of logits for one token, and of two penalties.
struct Alternating : seq2seq::Model {
  seq2seq::Readout readout(const optim::Sequences&, const optim::Sequences&) const override {
    const double chance = passes++ % 2 == 0 ? 0.5 : 0.25;
    return {.states = log(tensor<double>({chance, 1 - chance}, {1, 2})),
            .next_tokens = i64({0}),
            .penalty = full({}, 10 * chance, DType::f64)};
  }

  search::Decoder start(const optim::Sequences&) const override { throw Error("it only trains"); }

  mutable int passes = 0;
};

}  // namespace

TEST_CASE("a model's losses are made of its readouts and their penalties") {
  CHECK(Alternating().loss({}, {}).item<double>() == Approx(std::log(2) + 5));
  const double divergences = 0.25 * std::log(3);  // the sum of (p - q) log(p / q)
  CHECK(Alternating().loss_of_two_passes({}, {}, 8).item<double>() == Approx(std::log(8) / 2 + 2 * divergences + 3.75));
}

TEST_CASE("a language model of a user's own trains from scratch with Reel's tokenizer or its own") {
  const Scratch scratch;
  seq2seq::Family family = seq2seq::family_of<Small>("small");
  if (GENERATE(false, true)) {
    family.train_tokenizer = [](const text::Lines&) { return std::make_unique<Digits>(); };
    family.load_tokenizer = [](std::string_view) { return std::make_unique<Digits>(); };
  }
  const std::vector<text::Pair> pairs{{"1", "23"}, {"4567", "8"}, {"90", "011"}};
  seq2seq::TrainOptions options{.model = family, .lr = 0.02, .folder = scratch / "model", .resume = true};
  for (int64_t steps : {20, 150}) {
    options.fit.steps = steps;
    seq2seq::Trainer(options).train(pairs);
  }

  const auto found = Translator::load(scratch / "model", {.families = {family}}).translate({"1", "4567", "90"});
  for (size_t i = 0; i < pairs.size(); ++i) CHECK(found[i].text == pairs[i].target);
  CHECK_THAT(read_file(scratch / "model/config.json"), Says(R"("hidden": 16)", R"("architecture": "small")"));
  CHECK_THROWS_WITH(Translator::load(scratch / "model"), Says("'small'"));

  options.model.settings.set("hiden", 8);
  CHECK_THROWS_WITH(seq2seq::Trainer(options), Says("no setting \"hiden\"", "It has: hidden"));
}
