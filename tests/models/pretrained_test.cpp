// The expected outputs are those of transformers 5.27 on the same folders.
#include <reel/models/bert/pretrained.h>
#include <reel/models/seq2seq/translator.h>
#include <reel/models/text/internal/unicode.h>

#include "tiny_folders.h"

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

void edit(const std::string& path, const std::string& old, const std::string& with) {
  write_file(path, text::replaced(read_file(path), old, with));
}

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
                                          .max_positions = 6,
                                          .masked_words = true,
                                          .sentence_order = true,
                                          .classes = 3});
  Generator generator(1);
  const Training training(generator);
  const auto loss = [&] {
    const bert::Batch batch = two_rows();
    const Tensor states = model(batch);
    return model.word_loss(states, where(batch.ids > 3, batch.ids, -100)) +
           cross_entropy(model.order_logits(states), i64({0, 1})) +
           cross_entropy(model.class_logits(states), i64({2, 0})) + sum(bert::sentence_vectors(states, batch.lengths));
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
  edit(scratch / "t5/config.json", "token_id\": 0", "token_id\": 2");
  CHECK_THROWS_WITH(seq2seq::Translator::load(scratch / "t5"), Says("decoder_start_token_id"));
  CHECK(t5.translate({" "}, {.prefix = "a "})[0].text.empty());
}

TEST_CASE("WordPiece follows BERT's rules") {
  const Scratch scratch;
  const std::string folder = tiny_folder(scratch, "bert");
  if (GENERATE(false, true)) edit(folder + "/vocab.txt", "\n", "\r\n");
  const auto tokenizer = text::pretrained_tokenizer(folder);
  CHECK(tokenizer->encode("UnAffable,\tthe\u00A0CAFÉ$") == Ids{15, 7, 11, 9, 10, 12});
  CHECK(tokenizer->encode("中文th\u200Be\x07[MASK] [mask]") == Ids{13, 14, 9, 4, 1, 1, 1});
  CHECK(tokenizer->encode("unaffx una") == Ids{1, 5, 8});
  CHECK(tokenizer->encode("un" + std::string(98, 'a')).size() == 99);
  CHECK(tokenizer->encode("un" + std::string(99, 'a')) == Ids{1});
  CHECK(tokenizer->decode({2, 15, 7, 4, 3, 0}) == "unaffable [MASK]");
  CHECK_THROWS_WITH(tokenizer->encode("\xFF"), Says("UTF-8"));
  write_file(folder + "/tokenizer_config.json",
             "\xEF\xBB\xBF"
             R"({"do_lower_case": false, "strip_accents": null})");
  CHECK(text::pretrained_tokenizer(folder)->encode("The café cafe") == Ids{1, 1, 10});
}

TEST_CASE("a tokenizer of a general class has the switches of tokenizer.json and added words match once normalized") {
  const Scratch scratch;
  const std::string folder = tiny_folder(scratch, "bert");
  write_file(folder + "/added_tokens.json", R"({"COVID": 16})");
  CHECK(text::pretrained_tokenizer(folder)->encode("the Covid") == Ids{9, 16});
  write_file(folder + "/tokenizer_config.json", R"({"tokenizer_class": "PreTrainedTokenizerFast"})");
  write_file(folder + "/tokenizer.json", R"({"normalizer": {"type": "BertNormalizer", "lowercase": false},
      "pre_tokenizer": {"type": "BertPreTokenizer"}, "model": {"vocab": {"The": 5, "the": 6, "a": 0}}, "added_tokens": [
      {"id": 0, "content": "[PAD]", "special": true}, {"id": 1, "content": "[UNK]", "special": true},
      {"id": 2, "content": "[CLS]", "special": true}, {"id": 3, "content": "[SEP]", "special": true},
      {"id": 4, "content": "[MASK]", "special": true}]})");
  CHECK(text::pretrained_tokenizer(folder)->encode("The the") == Ids{5, 6});
  edit(folder + "/tokenizer.json", "BertPreTokenizer", "ByteLevel");
  CHECK_THROWS_WITH(text::pretrained_tokenizer(folder), Says("rules of its own"));
}

TEST_CASE("SentencePiece follows ALBERT's rules and T5's") {
  const Scratch scratch;
  const auto albert = text::pretrained_tokenizer(tiny_folder(scratch, "albert"));
  CHECK(albert->split("  ``É''  A[MASK]1, ") == Strings{" ", "\"", "e", "\"", " a", "[MASK]", " 1", ","});
  CHECK(albert->split("abbb axyzb") ==
        Strings{" a", "b", "bb", " a", "<unk>", "b"});  // a tie goes to the longer last piece
  const auto t5 = text::pretrained_tokenizer(tiny_folder(scratch, "t5"));
  CHECK(t5->split("A a</s>") == Strings{" ", "<unk>", " a", "</s>"});
  CHECK(t5->decode({0, 4, 6, 7, 1}) == "abb 1");
  CHECK(text::load_tokenizer(albert->serialize())->encode("``É abbb") == albert->encode("``É abbb"));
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
  edit(folder + "/modules.json", "Normalize", "Dense");
  CHECK_THROWS_WITH(bert::Embedder(folder), Says("x.Dense"));
}

TEST_CASE("a folder that cannot load says why") {
  const Scratch scratch;
  const std::string folder = tiny_folder(scratch, "bert"), config = folder + "/config.json",
                    weights = folder + "/model.safetensors";
  CHECK_THROWS_WITH(seq2seq::Translator::load(folder), Says(folder, "bert", "no decoder"));
  CHECK_THROWS_WITH(bert::Pretrained(tiny_folder(scratch, "t5")), Says("T5", "Translator"));
  CHECK_THROWS_WITH(bert::Pretrained("bert-base-uncased"), Says("no such folder", "hf download"));
  const auto refuses = [&](const Says& message) { CHECK_THROWS_WITH(Loaded(bert::Pretrained(folder)), message); };
  SECTION("architecture") {
    edit(config, "\"bert\"", "\"roberta\"");
    refuses(Says("'roberta'", "bert, albert and t5"));
    CHECK_THROWS_WITH(seq2seq::Translator::load(folder), Says("'roberta'"));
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
    edit(config, "{", R"({"position_embedding_type": "relative_key",)"), refuses(Says("relative_key"));
  }
  SECTION("activation") { edit(config, "{", R"({"hidden_act": "mish",)"), refuses(Says("'mish'")); }
  SECTION("damaged") { edit(config, "}", ""), refuses(Says("config.json is damaged")); }
  SECTION("other sizes") { edit(config, ": 6", ": 7"), refuses(Says("linear1.weight", "[6, 4]", "[7, 4]")); }
}
