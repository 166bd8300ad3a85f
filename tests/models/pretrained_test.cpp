// The expected outputs are those of transformers 5.27 on the same folders.
#include <reel/models/bert/pretrained.h>
#include <reel/models/seq2seq/translator.h>
#include <reel/models/text/internal/unicode.h>

#include "tiny_folders.h"
#include "tiny_generators.h"

namespace {

namespace fs = std::filesystem;

bert::Batch two_rows() {
  return {i64({2, 5, 9, 3, 7, 3, 2, 4, 3, 0, 0, 0}, {2, 6}), i64({6, 3}),
          i64({0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0}, {2, 6})};
}

struct Loaded {
  ParameterStore params;
  bert::Model model;

  explicit Loaded(const bert::Pretrained& pretrained) : model(params.root(), pretrained.config) {
    pretrained.load(params);
  }
  Tensor states() const { return model(two_rows()); }
};

}  // namespace

TEST_CASE("a BERT folder gives what transformers gives whole or in shards") {
  const Scratch scratch;
  const std::string folder = tiny_folder(scratch, "bert");
  if (GENERATE(false, true)) {
    NamedTensors first = load_tensors(folder + "/model.safetensors"), second;
    second.insert(first.extract("bert.encoder.layer.1.attention.self.key.weight"));
    save_tensors(first, folder + "/1.safetensors"), save_tensors(second, folder + "/2.safetensors");
    write_file(folder + "/model.safetensors.index.json",
               R"({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})");
    fs::remove(folder + "/model.safetensors");
  }
  const Loaded bert{bert::Pretrained(folder)};
  const Tensor states = bert.states();
  CHECK_THAT(select(states, 1, 2),
             Near({1.643338, 0.4183455, 0.06469475, 0.6892472, 1.576941, 0.5369537, 0.1244777, 0.5975704}, 1e-5));
  CHECK_THAT(bert.model.order_logits(states), Near({-2.429589, -0.2565389, -2.419682, -0.2333821}, 1e-5));
  CHECK_THAT(
      bert.model.word_loss(states, i64({-100, 6, -100, -100, 8, -100, -100, 10, -100, -100, -100, -100}, {2, 6})),
      Near({2.930131}, 1e-5));
  CHECK_THROWS_WITH(bert.model.class_logits(states), Says("without `classes`"));
}

TEST_CASE("an ALBERT folder gives what transformers gives and takes a new classifier") {
  const Scratch scratch;
  bert::Pretrained pretrained(tiny_folder(scratch, "albert"));
  const Loaded albert(pretrained);
  CHECK_THAT(albert.model.class_logits(albert.states()),
             Near({-0.4311739, -1.328566, 1.668576, -0.4310501, -1.327796, 1.667535}, 1e-5));

  pretrained.config.classes = 2;
  ParameterStore params;
  const nn::Linear other(params.root() / "other", 1, 1);
  const bert::Model model(params.root() / "encoder", pretrained.config);
  const Tensor fresh = clone(params["encoder.classifier.weight"]);
  pretrained.load(params, "encoder");
  CHECK_THAT(model(two_rows()), Near(albert.states()));
  CHECK_THAT(params["encoder.classifier.weight"], Near(fresh, 0));

  pretrained.config.masked_words = true;
  CHECK_THAT(Loaded(pretrained).states(), Near(albert.states()));
  CHECK(pretrained.labels == Strings{"bad", "good", "2"});
}

TEST_CASE("BERT and ALBERT pass gradcheck through every head") {
  ParameterStore params({.dtype = DType::f64});
  const bool is_albert = GENERATE(false, true);
  const bert::Model model(params.root(), {.vocab = 10,
                                          .hidden = 4,
                                          .layers = 2,
                                          .heads = 2,
                                          .feed_forward = 3,
                                          .embedding = is_albert ? 3 : 0,
                                          .shared = is_albert,
                                          .max_positions = 7,
                                          .masked_words = true,
                                          .sentence_order = true,
                                          .classes = 3,
                                          .token_classes = 2,
                                          .positions_after = is_albert ? std::nullopt : std::optional<int64_t>(0)});
  Generator generator(1);
  const Training training(generator);
  const auto loss = [&] {
    const bert::Batch batch = two_rows();
    const Tensor states = model(batch);
    return model.word_loss(states, where(batch.ids > 3, batch.ids, -100)) +
           cross_entropy(model.order_logits(states), i64({0, 1})) +
           cross_entropy(model.class_logits(states), i64({2, 0})) + sum(square(model.token_logits(states))) +
           sum(bert::sentence_vectors(states, batch.lengths));
  };
  CHECK_THAT(gradcheck(loss, params), Passes());
}

TEST_CASE("a T5 folder gives what transformers gives and survives as a model folder") {
  const Scratch scratch;
  const auto t5 = seq2seq::Translator::load(tiny_folder(scratch, "t5"));
  t5.save(scratch / "saved");
  const auto scored = t5.score({{"b", "a 1,"}, {"1 bbb e", "bb"}}, {.prefix = "a"});
  CHECK_THAT(f64({scored[0].log_prob, scored[1].log_prob}), Near({-9.585451, -7.60171}, 1e-5));
  CHECK(seq2seq::Translator::load(scratch / "saved").score({{"a b", "a 1,"}})[0].log_prob ==
        Approx(scored[0].log_prob));
  CHECK(t5.translate({"a"}, {.search = {.beam = 1}, .max_length = 3})[0].length <= 3);
  CHECK_THROWS_WITH(seq2seq::Translator::load(scratch / "t5", seq2seq::Translator::Weights::last),
                    Says("no checkpoint"));
  edit_file(scratch / "t5/config.json", "token_id\": 0", "token_id\": 2");
  CHECK_THROWS_WITH(seq2seq::Translator::load(scratch / "t5"), Says("decoder_start_token_id"));
  CHECK(t5.translate({" "}, {.prefix = "a "})[0].text.empty());
}

TEST_CASE("a batch marks its segments and cuts the longer sentence and masks only words") {
  const Scratch scratch;
  const auto tokenizer = text::pretrained_tokenizer(tiny_folder(scratch, "bert"));
  const bert::Batch batch = bert::make_batch(*tokenizer, {{"the the the the", "cafe"}, {"un"}}, 6, {.truncate = true});
  CHECK(batch.ids.to_vector<int64_t>() == Ids{2, 9, 9, 3, 10, 3, 2, 5, 3, 0, 0, 0});
  CHECK(batch.segments.to_vector<int64_t>() == two_rows().segments.to_vector<int64_t>());
  CHECK(batch.lengths.to_vector<int64_t>() == Ids{6, 3});

  Generator generator(1);
  const Tensor ids = tile(batch.ids, {20000, 1});
  const auto [shown, targets] = bert::mask_words({ids}, *tokenizer, generator);
  const auto share = [](const Tensor& of) { return sum(of).item<double>() / 80000; };
  CHECK(share((ids < 4) & ((targets != -100) | (shown.ids != ids))) == 0);
  CHECK(share((targets != ids) & (shown.ids != ids)) == 0);
  CHECK(share(targets == ids) == Approx(0.15).margin(0.005));
  CHECK(share(shown.ids == 4) == Approx(0.12 + 0.015 / 16).margin(0.005));
  CHECK(share((targets == ids) & (shown.ids == ids)) == Approx(0.015 + 0.015 / 16).margin(0.002));
}

TEST_CASE("a text past the length is refused unless it may be truncated and then at the side that its folder names") {
  const Scratch scratch;
  const std::string folder = tiny_folder(scratch, "bert");
  CHECK_THROWS_WITH(bert::make_batch(*text::pretrained_tokenizer(folder), {{"un the cafe"}}, 4), Says("5 tokens"));
  write_file(folder + "/tokenizer_config.json", R"({"truncation_side": "left"})");
  const bert::Batch batch =
      bert::make_batch(*text::pretrained_tokenizer(folder), {{"un the cafe"}}, 4, {.truncate = true});
  CHECK(batch.ids.to_vector<int64_t>() == Ids{2, 9, 10, 3});
}

TEST_CASE("an embedder follows its folder's settings") {
  const Scratch scratch;
  const std::string folder = tiny_folder(scratch, "bert");
  const Loaded bert{bert::Pretrained(folder)};
  const Tensor longer = bert.model({i64({2, 9, 10, 3}, {1, 4})}), shorter = bert.model({i64({2, 9, 3}, {1, 3})});
  CHECK_THAT(bert::Embedder(folder)({"the cafe", "the"}), Near(cat({mean(longer, 1), mean(shorter, 1)})));
  CHECK(bert::Embedder(folder)({}).shape() == Shape{0, 4});

  write_file(folder + "/sentence_bert_config.json", R"({"max_seq_length": 3})");
  write_file(folder + "/modules.json", R"([{"type": "x.Pooling", "path": "pool"}, {"type": "x.Normalize"}])");
  CHECK_THROWS_WITH(bert::Embedder(folder), Says("no pool/config.json"));
  fs::create_directory(folder + "/pool");
  write_file(folder + "/pool/config.json", R"({"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false})");
  CHECK_THROWS_WITH(bert::Embedder(folder)({"the", "the cafe"}), Says("'the cafe'", "4 tokens", "reads 3", "truncate"));
  CHECK_THAT(bert::Embedder(folder, {.truncate = true})({"the cafe"}), Near(normalize(select(shorter, 1, 0))));
  write_file(folder + "/config_sentence_transformers.json",
             R"({"default_prompt_name": "q", "prompts": {"q": "the "}})");
  CHECK_THAT(bert::Embedder(folder, {.truncate = true})({"cafe"}), Near(normalize(select(shorter, 1, 0))));
  write_file(folder + "/config_sentence_transformers.json", R"({"truncate_dim": 3})");
  CHECK_THAT(bert::Embedder(folder)({"the"}), Near(slice(normalize(select(shorter, 1, 0)), 1, 0, 3)));
  fs::rename(folder + "/pool", folder + "/1_Pooling");
  edit_file(folder + "/modules.json", "\"pool\"", "\"1_Pooling\"");
  bert::Pretrained headless(folder);
  headless.config.masked_words = false;
  headless.config.sentence_order = false;
  headless.export_to_transformers(bert.params, scratch / "exported");
  CHECK_THAT(bert::Embedder(scratch / "exported")({"the"}), Near(bert::Embedder(folder)({"the"}), 0));
  edit_file(folder + "/modules.json", "Normalize", "Dense");
  CHECK_THROWS_WITH(bert::Embedder(folder), Says("x.Dense"));
  fs::remove(folder + "/modules.json");
  fs::create_symlink("gone", folder + "/modules.json");
  CHECK_THROWS_WITH(bert::Embedder(folder), Says("modules.json is a link to gone"));
}

TEST_CASE("a RoBERTa folder gives what transformers gives") {
  const Scratch scratch;
  const Loaded roberta{bert::Pretrained(tiny_folder(scratch, "roberta"))};
  const Tensor states = roberta.model({i64({2, 5, 1, 9, 3, 2, 4, 3, 1, 1}, {2, 5}), i64({5, 3})});  // 1 is its padding
  CHECK_THAT(roberta.model.class_logits(states), Near({-0.3955396, -0.4178643, -0.3947487, -0.420747}, 1e-5));
  CHECK(roberta.model.config().max_length() == 14);
}

TEST_CASE("a folder's head for tokens loads as that and gives no sentence vectors") {
  const Scratch scratch;
  const std::string folder = tiny_folder(scratch, "albert");
  const NamedTensors weights = load_tensors(folder + "/model.safetensors");
  CHECK_THROWS_WITH(bert::Embedder(folder), Says("classifies texts", "class_logits"));
  edit_file(folder + "/config.json", "ForSequence", "ForToken");
  CHECK_THROWS_WITH(bert::Embedder(folder), Says("classifies tokens", "token_logits"));

  const bert::Pretrained pretrained(folder);
  const Loaded tagger(pretrained);
  CHECK(pretrained.labels == Strings{"bad", "good", "2"});
  CHECK_THAT(tagger.model.token_logits(tagger.states()),
             Near(linear(tagger.states(), weights.at("classifier.weight"), weights.at("classifier.bias"))));
}

TEST_CASE("a BERT may have an output layer of its own") {
  const Scratch scratch;
  const std::string folder = tiny_folder(scratch, "bert");
  NamedTensors weights = load_tensors(folder + "/model.safetensors");
  weights["cls.predictions.decoder.weight"] = zeros({16, 4});
  save_tensors(weights, folder + "/model.safetensors");
  edit_file(folder + "/config.json", "{", R"({"tie_word_embeddings": false,)");
  const Loaded bert{bert::Pretrained(folder)};
  CHECK_THAT(bert.model.word_logits(select(select(bert.states(), 0, 0), 0, 0)), Near(weights["cls.predictions.bias"]));
}

TEST_CASE("a tuned encoder is exported under its folder's own names") {
  const Scratch scratch;
  const std::string folder = tiny_folder(scratch, GENERATE("bert", "albert", "roberta"));
  const bert::Pretrained pretrained(folder);
  const Loaded tuned(pretrained);
  for (const Parameter& parameter : tuned.params.parameters()) parameter.value.assign(detach(parameter.value) * 0.9);
  pretrained.export_to_transformers(tuned.params, scratch / "exported");

  const NamedTensors exported = load_tensors(scratch / "exported/model.safetensors");
  size_t count = 0;
  for (const auto& [name, x] : load_tensors(folder + "/model.safetensors")) {
    if (name.ends_with("_ids")) continue;
    CHECK_THAT(exported.at(text::replaced(text::replaced(name, "gamma", "weight"), "beta", "bias")), Near(x * 0.9));
    ++count;
  }
  CHECK(exported.size() == count);
  CHECK_THAT(Loaded(bert::Pretrained(scratch / "exported")).states(), Near(tuned.states(), 0));
}

TEST_CASE("a tuned BERT of format version 1 opens") {
  const Scratch scratch;
  bert::Pretrained pretrained(tiny_folder(scratch, "bert"));
  pretrained.config.classes = 2;
  ParameterStore params;
  const bert::Model model(params.root(), pretrained.config);
  load(params, REEL_SOURCE "/tests/formats/1/bert.safetensors");
  CHECK_THAT(model.class_logits(model(two_rows())),
             Near(load_tensors(REEL_SOURCE "/tests/formats/1/bert.outputs.safetensors").at("class_logits"), 1e-5));
}

TEST_CASE("a folder that cannot load says why") {
  const Scratch scratch;
  const std::string folder = tiny_folder(scratch, "bert"), config = folder + "/config.json",
                    weights = folder + "/model.safetensors";
  CHECK_THROWS_WITH(seq2seq::Translator::load(folder), Says(folder, "bert", "no decoder"));
  CHECK_THROWS_WITH(bert::Pretrained(tiny_folder(scratch, "t5")), Says("'t5'", "Translator"));
  CHECK_THROWS_WITH(bert::Pretrained("bert-base-uncased"), Says("no such folder", "hf download"));
  const auto refuses = [&](const Says& message) { CHECK_THROWS_WITH(Loaded(bert::Pretrained(folder)), message); };
  SECTION("architecture") {
    edit_file(config, "\"bert\"", "\"electra\"");
    refuses(Says("'electra'", "bert, albert, roberta"));
    CHECK_THROWS_WITH(seq2seq::Translator::load(folder), Says("'electra'"));
  }
  SECTION("pickle") { fs::rename(weights, folder + "/pytorch_model.bin"), refuses(Says("pickle", "save_pretrained")); }
  SECTION("no weights") { fs::remove(weights), refuses(Says("no model.safetensors")); }
  SECTION("pointer") {
    write_file(weights, "version https://git-lfs.github.com/spec/v1\n"), refuses(Says("git lfs pull"));
  }
  SECTION("cut weights") { fs::resize_file(weights, fs::file_size(weights) - 9), refuses(Says("cut short")); }
  SECTION("no tokenizer") { fs::remove(folder + "/vocab.txt"), refuses(Says("tokenizer.json", "vocab.txt")); }
  SECTION("other tokenizer") {
    write_file(folder + "/tokenizer_config.json", R"({"tokenizer_class": "BertJapaneseTokenizer"})"),
        refuses(Says("BertJapaneseTokenizer"));
  }
  SECTION("variant") {
    edit_file(config, "{", R"({"position_embedding_type": "relative_key",)"), refuses(Says("relative_key"));
  }
  SECTION("activation") { edit_file(config, "{", R"({"hidden_act": "mish",)"), refuses(Says("'mish'")); }
  SECTION("damaged") { edit_file(config, "}", ""), refuses(Says("config.json is damaged")); }
  SECTION("other sizes") { edit_file(config, ": 6", ": 7"), refuses(Says("linear1.weight", "[6, 4]", "[7, 4]")); }
}
