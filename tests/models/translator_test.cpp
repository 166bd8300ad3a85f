#include <reel/models/seq2seq/attention_page.h>
#include <reel/models/seq2seq/internal/unknown.h>
#include <reel/models/seq2seq/training.h>
#include <reel/models/text/lines.h>
#include <reel/models/text/unicode.h>

#include <set>
#include <thread>

#include "testing.h"

namespace {

using seq2seq::TrainOptions;
using seq2seq::Translation;
using seq2seq::Translator;
using text::Tokens;
using Pairs = std::vector<text::Pair>;

Pairs reversals(int count) {
  Generator generator(1);
  Pairs pairs(count);
  for (auto& [word, backwards] : pairs) {
    for (uint64_t n = 2 + generator() % 4; n > 0; --n) word += static_cast<char>('a' + generator() % 6);
    backwards.assign(word.rbegin(), word.rend());
  }
  return pairs;
}

TrainOptions quick(int64_t steps) {
  return {.model = seq2seq::RecurrentConfig{.hidden = 32, .dropout = 0.05},
          .batch = {32},
          .lr = 2e-2,
          .dev_size = 0,
          .fit = {.steps = steps}};
}

Translator train(const Pairs& pairs, const TrainOptions& options, const Pairs& dev = {}) {
  return seq2seq::Trainer(options).train(pairs, dev).translator;
}

std::vector<float> weights_of(const Translator& translator) {
  std::vector<Tensor> all;
  for (const Parameter& p : translator.params().parameters()) all.push_back(flatten(p.value));
  return cat(all).to_vector<float>();
}

}  // namespace

TEST_CASE("a trained translator reverses words that it never saw and survives its folder") {
  const Scratch scratch;
  TrainOptions options = quick(400);
  options.lowercase = true;
  SECTION("luong") {}
  SECTION("reversed and local") {
    options.reverse_source = true;
    options.model.settings.set("window", 3);
  }
  SECTION("transformer") {
    options.model = seq2seq::TransformerConfig{.hidden = 32, .layers = 2, .dropout = 0, .inner_dropout = 0},
    options.lr = 1e-2, options.fit.steps = 700;
  }
  SECTION("bahdanau") { options.model = seq2seq::bahdanau_preset(32); }
  train(reversals(1500), options).save(scratch / "model");
  const Translator translator = Translator::load(scratch / "model");
  const auto found = translator.translate({"FEDab", "", "cabfe", " "}, {.search = {.attention = true}});
  CHECK(found[0].text == "badef");
  CHECK(found[2].text == "efbac");
  CHECK((found[1].text + found[3].text).empty());
  CHECK(found[0].alignment.source == Strings{"f", "e", "d", "a", "b", "</s>"});
  CHECK(found[0].alignment.target == Strings{"b", "a", "d", "e", "f"});
  CHECK(translator.score({{"cabfe", "efbac"}})[0].score == Approx(found[2].score).margin(1e-5));
  const auto failed = translator.translate({std::string(600, 'a'), "\xFF", "αβγ", "cabfe"});
  CHECK_THAT(failed[0].error, Says("512 tokens"));
  CHECK_THAT(failed[1].error, Says("not UTF-8"));
  CHECK_THAT(failed[2].error, Says("no tokens", "αβγ"));
  CHECK(failed[3].text == "efbac");
}

TEST_CASE("reversing the source is reading it backwards and the alignment is in the order of the text") {
  const Translator forward = train(reversals(50), quick(1));
  Translator::Parts parts = forward.parts();
  parts.reverse_source = true;
  const Translator backward(parts);
  for (const Parameter& p : backward.params().parameters()) p.value.assign(forward.params()[p.name]);
  const seq2seq::TranslateOptions options{.search = {.attention = true}};
  const Translation a = forward.score({{"cba", "ab"}}, options)[0], b = backward.score({{"abc", "ab"}}, options)[0];
  CHECK(a.log_prob == b.log_prob);
  CHECK_THAT(b.alignment.weights, Near(index_select(a.alignment.weights, 1, i64({2, 1, 0, 3})), 0));
  CHECK_THAT(sum(b.alignment.weights, 1), Near({1, 1}));
}

TEST_CASE("an unknown word is replaced by the source word that got the most attention") {
  Pairs pairs;
  for (int i = 0; i < 300; ++i) pairs.push_back({fmt::format("hi n{} bye", i), fmt::format("hallo n{} tschüss", i)});
  pairs.push_back({"Grace Zoë Ada", "hallo"});
  TrainOptions options = quick(30);
  options.source_tokens = GENERATE(Tokens::word, Tokens::subword);
  options.target_tokens = Tokens::word;
  Translator::Parts parts = train(pairs, options).parts();
  parts.target = text::train_tokenizer({Tokens::word}, Strings{"hallo tschüss"});
  const Translator translator(parts);
  translator.params()["out.bias"].assign(f32({0, 100, 0, 0, 0, 0}));  // it says nothing but <unk>
  translator.params()["key.weight"].assign(100 * noise({32, 32}));
  const Translation kept =
      translator.translate({"Ada Zoë Grace"}, {.search = {.attention = true}, .keep_unknown = true})[0];
  const Strings said = text::words(translator.translate({"Ada Zoë Grace"})[0].text);
  REQUIRE(said.size() == kept.alignment.target.size());
  CHECK(text::words(kept.text) == Strings(said.size(), "<unk>"));

  Strings word_of;  // each column
  for (int word = -1; const std::string& token : kept.alignment.source) {
    word += options.source_tokens == Tokens::word || token.starts_with(' ');
    word_of.push_back(Strings{"Ada", "Zoë", "Grace", ""}.at(word));
  }
  const Ids columns = argmax(slice(kept.alignment.weights, 1, 0, -1), 1).to_vector<int64_t>();
  for (size_t i = 0; i < said.size(); ++i) CHECK(said[i] == word_of[columns[i]]);
}

TEST_CASE("two hundred threads share one loaded model and get the serial results", "[threads]") {
  const Scratch scratch;
  const Pairs pairs = reversals(200);
  train(pairs, quick(20)).save(scratch / "model");
  const Translator shared = Translator::load(scratch / "model"), alone = Translator::load(scratch / "model");
  const auto work = [&](const Translator& translator, size_t i) {
    const PrecisionGuard guard(std::array{Precision::f32, Precision::bf16, Precision::int8}.at(i % 3));
    const Translation found = translator.translate({pairs[i].source}, {.sample = i % 2 == 0, .seed = i})[0];
    return std::pair(found.text, found.log_prob);
  };
  std::vector<std::pair<std::string, double>> results(pairs.size());
  std::atomic<bool> go = false;
  {
    std::vector<std::jthread> threads(pairs.size());
    for (size_t i = 0; i < threads.size(); ++i) {
      threads[i] = std::jthread([&, i] { go.wait(false), results[i] = work(shared, i); });
    }
    go = true;
    go.notify_all();
  }
  for (size_t i = 0; i < pairs.size(); ++i) CHECK(results[i] == work(alone, i));
}

TEST_CASE("a line's samples depend on the seed and its number alone") {
  const Translator translator = train(reversals(50), quick(1));
  const auto texts = [&](const Strings& lines, uint64_t seed, int64_t first_line) {
    Strings found;
    const auto lists = translator.n_best(
        lines, {.search = {.n_best = 4}, .sample = true, .seed = seed, .first_line = first_line, .batch = 3});
    for (const Translation& translation : lists.back()) found.push_back(translation.text);
    return found;
  };
  const Strings drawn = texts({"abcde", "", "ab"}, 5, 0);
  CHECK(drawn == texts({"ab"}, 5, 2));
  CHECK(drawn != texts({"ab"}, 5, 3));
  CHECK(drawn != texts({"ab"}, 6, 2));
  CHECK(std::set(drawn.begin(), drawn.end()).size() > 1);
}

TEST_CASE("one seed gives the same bits and validating changes none of them") {
  const Pairs pairs = reversals(100);
  TrainOptions options = quick(12);
  const std::vector<float> plain = weights_of(train(pairs, options));
  CHECK(weights_of(train(pairs, options, pairs)) == plain);
  options.fit.seed = 2;
  CHECK(weights_of(train(pairs, options)) != plain);
}

TEST_CASE("the dev loss is that of scoring the pairs one by one whatever spaces they hold") {
  const Pairs pairs{
      {"the cat sat", "Die Katze  saß"}, {" the \u0301 mat\tthe ", "die\u2581Matte \u2581 die"}, {"cat cat", "a"}};
  TrainOptions options = quick(5);
  options.source_tokens = options.target_tokens = Tokens::subword;
  options.vocab = 300;
  options.keep_spaces = true;
  const auto [translator, report] = seq2seq::Trainer(options).train(pairs, pairs);
  double total = 0, tokens = 0;
  for (const auto& [source, target] : pairs) {
    Ids from = translator.parts().source->encode(source), to = translator.parts().target->encode(target);
    from.push_back(text::end_id), to.push_back(text::end_id), to.insert(to.begin(), text::start_id);
    const auto count = static_cast<double>(to.size() - 1);
    total += count * translator.loss(optim::pad_sequences({from}), optim::pad_sequences({to})).item<double>();
    tokens += count;
  }
  CHECK(*report.metric == Approx(total / tokens).epsilon(1e-5));
}

TEST_CASE("a dev set is split off by source and saved when that is asked for") {
  const Scratch scratch;
  Pairs pairs;
  for (int i = 0; i < 200; ++i) pairs.insert(pairs.end(), {{fmt::format("w{}", i), "a"}, {fmt::format("W{}", i), "b"}});
  TrainOptions options = quick(1);
  options.dev_size = {};
  options.save_dev = true;
  options.folder = scratch / "model";
  std::string notices;
  options.on_notice = [&](const std::string& notice) { notices += notice; };
  CHECK(seq2seq::Trainer(options).train(pairs).report.metric.has_value());
  CHECK_THAT(notices, Says("split off 20 pairs", "380 pairs"));
  const text::Corpus dev = text::read_aligned(scratch / "model/dev.source", scratch / "model/dev.target");
  REQUIRE(dev.size() == 20);
  for (int64_t i = 0; i < dev.size(); i += 2) CHECK(dev[i + 1] == text::Pair{"W" + dev[i].source.substr(1), "b"});
}

TEST_CASE("fine-tuning starts from the weights and the tokenizers of a model") {
  const Scratch scratch;
  TrainOptions options = quick(3);
  options.reverse_source = true;
  const Translator base = train(reversals(100), options);
  base.save(scratch / "base");
  options = {.init_from = scratch / "base", .lr = 1e-30, .fit = {.steps = 1, .seed = 5}};
  const Translator tuned = train({{"ab", "ab"}}, options);
  CHECK(weights_of(tuned) == weights_of(base));
  CHECK(tuned.parts().reverse_source);
  options.lr = {};
  options.fit.steps = 20;
  CHECK(train({{"ab", "ab"}}, options).score({{"ab", "ab"}})[0].score > base.score({{"ab", "ab"}})[0].score);
  options.folder = scratch / "tuned";
  {
    const seq2seq::Trainer trainer(options);
    trainer.train({{"ab", "ab"}});
    CHECK_THROWS_WITH(trainer.train({{"ab", "ab"}}), Says("holds a run"));
  }
  TrainOptions later = options;
  later.init_from = scratch / "gone/base";
  later.resume = true;
  later.fit.steps = 21;
  CHECK(seq2seq::Trainer(later).train({{"ab", "ab"}}).report.progress.step == 21);
  options.folder = scratch / "base/";
  CHECK_THROWS_WITH(seq2seq::Trainer(options), Says("other than", "base"));
}

TEST_CASE("a model past the limit is refused before any text is read") {
  CHECK_THROWS_WITH(seq2seq::Trainer({.model = seq2seq::RecurrentConfig{.hidden = 65536, .layers = 1000}}),
                    Says("million weights", "this machine has"));
  CHECK_THROWS_WITH(seq2seq::Trainer({.model = seq2seq::TransformerConfig{.hidden = 65536, .layers = 1000}}),
                    Says("million weights", "this machine has"));
  CHECK_NOTHROW(seq2seq::Trainer({.model = seq2seq::RecurrentConfig{.hidden = 8, .layers = 17}, .vocab = 256'000}));
  const auto letters = [](const char* text) { return text::train_tokenizer({Tokens::character}, Strings{text}); };
  CHECK_THROWS_WITH(Translator({seq2seq::TransformerConfig{}, letters("ab"), letters("xy")}), Says("shared_table"));
  CHECK_THROWS_WITH(seq2seq::Trainer({.model = seq2seq::TransformerConfig{.hidden = 30}}), Says("30", "4 heads"));
}

TEST_CASE("a damaged model folder is refused with the file's name") {
  const Scratch scratch;
  train(reversals(10), quick(1)).save(scratch / "model");
  for (const std::string name : {"config.json", "model.safetensors", "source.tokenizer", "target.tokenizer"}) {
    const std::string path = scratch / "model/" + name, bytes = read_file(path);
    write_file(path, bytes.substr(0, bytes.size() / 2));
    CHECK_THROWS_WITH(Translator::load(scratch / "model"), Says(name));
    std::filesystem::remove(path);
    CHECK_THROWS_WITH(Translator::load(scratch / "model"), Says(name));
    write_file(path, bytes);
  }
  CHECK_THROWS_WITH(Translator::from_files({}), Says("config.json"));
  std::string config = read_file(scratch / "model/config.json");
  scratch.write("model/config.json", config.replace(config.find("\"version\": 2"), 12, "\"version\": 4"));
  CHECK_THROWS_WITH(Translator::load(scratch / "model"), Says("version 4"));
}

TEST_CASE("the attention page shows whole characters and keeps markup as text") {
  TrainOptions options = quick(1);
  options.source_tokens = options.target_tokens = Tokens::subword;
  const std::string markup = "<script>alert('&')</script>";
  const Translation scored =
      train({{markup, markup}}, options).score({{"苹" + markup, "果" + markup}}, {.search = {.attention = true}})[0];
  CHECK(scored.alignment.source.at(1) == "苹");  // which is three tokens, as training never saw it
  CHECK(scored.alignment.target.at(1) == "果");
  CHECK_THAT(sum(scored.alignment.weights, 1), Near(ones({std::ssize(scored.alignment.target)})));

  seq2seq::AttentionPage page;
  int added = 0;
  while (page.add(added + 1, markup, scored)) ++added;
  CHECK(added == 200);
  CHECK_THAT(page.html(), Says(">苹<", ">果<", "&#60;script&#62;alert(&#39;&#38;&#39;)"));
  CHECK(page.html().find("<script") == std::string::npos);
}

TEST_CASE("the n best of a split line are the best of all combinations and its scores are its sentences' sums") {
  TrainOptions options = quick(10);
  options.split_sentences = true;
  const Translator translator = train({{"Ab cd.", "x y."}, {"Cd ab ab.", "y x x."}, {"Ab ab.", "x."}}, options);
  const seq2seq::TranslateOptions six{.search = {.n_best = 6, .attention = true}, .max_length = 4};
  const auto lists = translator.n_best({"Ab cd. Cd ab ab. Ab ab.", "Ab cd.", "Cd ab ab.", "Ab ab."}, six);
  std::vector<double> sums;
  for (const Translation& a : lists[1]) {
    for (const Translation& b : lists[2]) {
      for (const Translation& c : lists[3]) sums.push_back(a.score + b.score + c.score);
    }
  }
  std::ranges::sort(sums, std::greater());
  REQUIRE(lists[0].size() == 6);
  for (size_t k = 0; k < 6; ++k) CHECK(lists[0][k].score == Approx(sums[k]).margin(1e-5));
  const Translation& best = lists[0][0];
  CHECK(best.length == lists[1][0].length + lists[2][0].length + lists[3][0].length);
  CHECK(best.log_prob == Approx(lists[1][0].log_prob + lists[2][0].log_prob + lists[3][0].log_prob));
  CHECK(best.sentences.at(1).source == "Cd ab ab.");
  CHECK(best.sentences[1].text == lists[2][0].text);
  CHECK(translator.n_best({"Ab cd. Ab ab."}, {.search = {.n_best = 3}, .sample = true})[0].size() == 3);
  CHECK(translator.score({{"Ab cd. Ab ab.", "x."}})[0].sentences.empty());

  seq2seq::AttentionPage page;
  page.add(7, "", best);
  CHECK_THAT(page.html(), Says("Line 7, sentence 1", "Line 7, sentence 3", ">Cd ab ab.<"));
}

TEST_CASE("what a pretrained model cannot write is copied from the source by its neighbours") {
  const std::vector<seq2seq::Unknown> unknown{{"北京"}, {"ñ", U'e', U'o'}, {"í", U'c', U'a'}};
  const auto copied = [&](const char* output) { return seq2seq::with_unknown_copied(output, "<unk>", unknown); };
  CHECK(copied("Garc<unk>a, Se<unk>or, in <unk>.") == "García, Señor, in 北京.");
  CHECK(copied("Se<unk>or und Se<unk>ora") == "Señor und Señora");
  CHECK(copied("<unk>pfel, na<unk>ve, aus <unk>") == "<unk>pfel, na<unk>ve, aus 北京");  // letters, to be guessed

  const auto tokenizer = text::train_tokenizer({Tokens::character}, Strings{"aiäöÖ"});
  const auto letters_between = [&](const char* start, const char* rest) {
    std::u32string letters;
    for (const seq2seq::StandIn& letter : seq2seq::stand_ins_between(start, rest, *tokenizer)) {
      letters += letter.written;
    }
    return letters;
  };
  CHECK(letters_between("die ", "pfel") == U"Ä");
  CHECK(letters_between("na", "ve") == U"ai");
  CHECK(letters_between("a ", " b").empty());
}

TEST_CASE("a wide search takes its sentences in batches of bounded memory") {
  if (REEL_IS_SANITIZED) return;  // too slow, and the sanitizer's allocator keeps no cache to measure
  Strings words(100'000);
  for (size_t i = 0; i < words.size(); ++i) words[i] = fmt::format("w{}", i);
  const std::shared_ptr tokenizer = text::train_tokenizer({Tokens::word}, words, 100'000);
  const Translator translator({seq2seq::RecurrentConfig{.hidden = 2}, tokenizer, tokenizer});
  const int64_t before = memory_stats().peak_bytes;
  CHECK(translator.translate(Strings(32, "w1"), {.search = {.beam = 128}, .max_length = 2}).size() == 32);
  CHECK(memory_stats().peak_bytes - before < 1100 << 20);  // the logits of all 32 x 128 rows alone take 1,560 MiB
}

TEST_CASE("concat scores keep no vector for each pair of positions") {
  constexpr int64_t length = 96, hidden = 16;
  seq2seq::RecurrentConfig config = GENERATE(seq2seq::bahdanau_preset(hidden), seq2seq::dot_preset(hidden));
  config.attention = nn::Score::concat;
  config.source_vocab = config.target_vocab = 5;
  ParameterStore params;
  const seq2seq::Recurrent model(params.root(), config);
  const optim::Sequences rows = optim::pad_sequences({Ids(length, 4), Ids(length, 4)});
  const int64_t before = memory_stats().live_bytes;
  const Tape tape;
  const Tensor loss = model.loss(rows, rows);
  CHECK(memory_stats().live_bytes - before < 2 * length * length * hidden * 4);
}

TEST_CASE("concat scores have the right gradients where they are computed again") {
  ParameterStore params({.dtype = DType::f64});
  const nn::Attention attention(params.root(), 3, 2, {nn::Score::concat});
  Generator generator(1);
  const Tensor states = randn({2, 40, 2}, generator, DType::f64), queries = randn({2, 2, 3}, generator, DType::f64);
  CHECK_THAT(gradcheck(
                 [&] {
                   return sum(square(attention(queries, attention.remember(states, i64({40, 35}))).context));
                 },
                 params),
             Passes());

  // So many queries are taken in several parts.
  const Tensor many = randn({1, 1200, 3}, generator, DType::f64);
  const nn::Memory memory = attention.remember(randn({1, 1200, 2}, generator, DType::f64));
  CHECK_THAT(select(attention(many, memory).weights, 1, 1199), Near(attention(select(many, 1, 1199), memory).weights));
}

TEST_CASE("long pairs make smaller batches") {
  TrainOptions options{.model = seq2seq::RecurrentConfig{.hidden = 2},
                       .source_tokens = Tokens::character,
                       .dev_size = 0,
                       .fit = {.epochs = 1}};
  options.fit.should_pause = [] { return true; };
  const auto steps = [&](size_t length) {
    return seq2seq::Trainer(options).train(Pairs(64, {std::string(length, 'a'), "b"})).report.progress.steps;
  };
  CHECK(steps(128) == 1);
  CHECK(steps(512) == 4);
}
