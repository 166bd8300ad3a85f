#include <reel/models/seq2seq/ensemble.h>

#include "testing.h"

namespace {

using seq2seq::Ensemble;
using seq2seq::Translator;

std::shared_ptr<const text::Tokenizer> letters(const std::string& all = "ab", bool lowercase = false) {
  return text::train_tokenizer({text::Tokens::character, lowercase}, Strings{all});
}

/// Whatever it reads, it gives the end token and the two letters the chances in its settings.
struct Dice : seq2seq::SimpleModel {
  Dice(const Scope&, const seq2seq::Settings& settings) {
    const double end = settings.get("end", 0.5);
    const double a = settings.get("a", 0.25);
    const Tensor chances = tensor<double>({0, 0, 0, end, a, 1 - end - a});
    logits = cast(log(chances), DType::f32) + settings.get("shift", 0.0);
  }

  Output forward(const optim::Sequences&, const optim::Sequences& inputs) const override {
    return expand(logits, {inputs.ids.size(0), inputs.ids.size(1), logits.numel()});
  }

  Tensor logits;
};

Translator dice(double end, double a, double shift) {
  seq2seq::Config config(seq2seq::family_of<Dice>("dice"));
  config.settings.set("end", end);
  config.settings.set("a", a);
  config.settings.set("shift", shift);
  return Translator({config, letters(), letters()});
}

Translator::Parts lstm_parts() { return {seq2seq::luong_preset(8), letters(), letters()}; }

Ensemble ensemble_of(Translator first, Translator second) {
  std::vector<Translator> members;
  members.push_back(std::move(first));
  members.push_back(std::move(second));
  return Ensemble(std::move(members));
}

}  // namespace

TEST_CASE("an ensemble gives each token the mean of its models' probabilities") {
  REQUIRE(letters()->token(text::first_text_id) == "a");
  const Ensemble ensemble = ensemble_of(dice(0.1, 0.8, 0), dice(0.5, 0.2, 7));
  CHECK(ensemble.score({{"a", "aba"}})[0].log_prob == Approx(std::log(0.5 * 0.2 * 0.5 * 0.3)));
  CHECK(ensemble.translate({"b"}, {.search = {.beam = 1}, .max_length = 3})[0].text == "aaa");
  CHECK_FALSE(ensemble.has_attention());
}

TEST_CASE("a repetition penalty acts on an ensemble's logits as on a model's") {
  // The logits of a and b are 10 + log 0.6 and 10 + log 0.3. Once a's is divided by 1.2, b's is the greater.
  const seq2seq::TranslateOptions options{.search = {.beam = 1, .repetition_penalty = 1.2}, .max_length = 2};
  CHECK(dice(0.1, 0.6, 10).translate({"a"}, options)[0].text == "ab");
  CHECK(ensemble_of(dice(0.1, 0.6, 9), dice(0.1, 0.6, 11)).translate({"a"}, options)[0].text == "ab");
}

TEST_CASE("an ensemble of a model and its copy searches as the model does") {
  const Strings lines{"abba", "b", "aabab"};
  const seq2seq::TranslateOptions options{.search = {.n_best = 3, .attention = true}, .min_length = 2};
  const auto alone = Translator(lstm_parts(), 1).n_best(lines, options);
  const auto twice = ensemble_of(Translator(lstm_parts(), 1), Translator(lstm_parts(), 1)).n_best(lines, options);
  for (size_t i = 0; i < lines.size(); ++i) {
    for (size_t k = 0; k < 3; ++k) {
      CHECK(twice[i][k].text == alone[i][k].text);
      CHECK(twice[i][k].score == Approx(alone[i][k].score).margin(1e-5));
      CHECK_THAT(twice[i][k].alignment.weights, Near(alone[i][k].alignment.weights, 1e-5));
    }
  }
}

TEST_CASE("beam search keeps the states of an ensemble's different families in step") {
  const seq2seq::TransformerConfig transformer{.hidden = 8, .layers = 1, .heads = 2};
  const Ensemble ensemble = ensemble_of(Translator(lstm_parts(), 1), Translator({transformer, letters(), letters()}));
  for (const Translator& member : ensemble.members()) {
    member.params()["out.bias"].assign(tensor<float>({0, -50, 0, 8, 0, 0}));  // no <unk>, and an early end
  }
  const Strings lines{"abba", "b", "aabab"};
  const auto lists = ensemble.n_best(lines, {.search = {.n_best = 4}, .min_length = 3});
  for (size_t i = 0; i < lines.size(); ++i) {
    REQUIRE(lists[i].size() == 4);
    for (const seq2seq::Translation& found : lists[i]) {
      CHECK(ensemble.score({{lines[i], found.text}})[0].log_prob == Approx(found.log_prob).margin(1e-4));
    }
  }
}

TEST_CASE("models that do not read and write the same tokens form no ensemble") {
  const auto beside_the_usual = [](const std::function<void(Translator::Parts&)>& change) {
    Translator::Parts parts = lstm_parts();
    change(parts);
    return ensemble_of(Translator(lstm_parts()), Translator(parts));
  };
  CHECK_THROWS_WITH(beside_the_usual([](auto& p) { p.source = letters("ac"); }), Says("1 and 2", "source vocab"));
  CHECK_THROWS_WITH(beside_the_usual([](auto& p) { p.target = letters("abc"); }), Says("target vocab"));
  CHECK_THROWS_WITH(beside_the_usual([](auto& p) { p.source = letters("ab", true); }), Says("rules for reading"));
  CHECK_THROWS_WITH(beside_the_usual([](auto& p) { p.reverse_source = true; }), Says("directions"));
  CHECK_THROWS_WITH(beside_the_usual([](auto& p) { p.prefix = "a"; }), Says("prefixes"));
  CHECK_THROWS_WITH(Ensemble({}), Says("at least one"));
}
