// The expected ids and texts are those of transformers 5.27 on the same folders.
#include <reel/models/text/internal/unicode.h>
#include <reel/models/text/stream.h>

#include <thread>

#include "made_up_tokenizer.h"

namespace {

Strings stream_pieces(const text::Tokenizer& tokenizer, const Ids& ids) {
  text::TextStream stream(tokenizer);
  Strings pieces;
  for (const int64_t id : ids) pieces.push_back(stream.add(id));
  pieces.push_back(stream.finish());
  return pieces;
}

void check_stream(const text::Tokenizer& tokenizer, const Ids& ids) {
  std::string joined;
  for (const std::string& piece : stream_pieces(tokenizer, ids)) {
    CHECK(text::is_utf8(piece));
    joined += piece;
  }
  CHECK(joined == text::mended(tokenizer.decode(ids)));
}

/// A SentencePiece model of the Unigram type. It starts with <unk>, <s> and </s>, and every piece scores -1.
std::string sentencepiece_model(const Strings& pieces) {
  const auto field = [](const std::string& bytes) {
    return std::string{'\x0A', static_cast<char>(bytes.size())} + bytes;
  };
  std::string model = field(field("<unk>") + "\x18\x02") + field(field("<s>") + "\x18\x03");
  model += field(field("</s>") + "\x18\x03");
  for (const std::string& piece : pieces) model += field(field(piece) + std::string("\x15\x00\x00\x80\xBF", 5));
  return model;
}

/// One id for each byte.
struct Bytes : text::Tokenizer {
  int64_t size() const override { return text::first_text_id + 256; }

  Ids encode(std::string_view text) const override {
    Ids ids;
    for (const unsigned char byte : text) ids.push_back(text::first_text_id + byte);
    return ids;
  }

  std::string token(int64_t id) const override {
    return id < text::first_text_id ? "" : std::string(1, static_cast<char>(id - text::first_text_id));
  }

  std::string decode(const Ids& ids) const override {
    std::string text;
    for (const int64_t id : ids) text += token(id);
    return text;
  }
};

}  // namespace

TEST_CASE("WordPiece follows BERT's rules") {
  const Scratch scratch;
  const std::string folder = tiny_folder(scratch, "bert");
  if (GENERATE(false, true)) {
    write_file(folder + "/vocab.txt", text::replaced(read_file(folder + "/vocab.txt"), "\n", "\r\n"));
  }
  const auto tokenizer = text::pretrained_tokenizer(folder);
  CHECK(tokenizer->encode("UnAffable,\tthe\u00A0CAFÉ$") == Ids{15, 7, 11, 9, 10, 12});
  CHECK(tokenizer->encode("中文th\u200Be\x07[MASK] [mask]") == Ids{13, 14, 9, 4, 1, 1, 1});
  CHECK(tokenizer->encode("unaffx una") == Ids{1, 5, 8});
  CHECK(tokenizer->encode("un" + std::string(98, 'a')).size() == 99);
  CHECK(tokenizer->encode("un" + std::string(99, 'a')) == Ids{1});
  CHECK(tokenizer->decode({2, 15, 7, 4, 3, 0}) == "unaffable [MASK]");
  CHECK(tokenizer->decode({9, 11, 1}) == "the, [UNK]");
  CHECK(tokenizer->split("unaffable") == Strings{" unaff", "able"});
  CHECK_THROWS_WITH(tokenizer->encode("\xFF"), Says("UTF-8"));
  CHECK_THROWS_WITH(tokenizer->decode({16}), Says("16", "out of range"));

  const Ids second{10};
  CHECK(tokenizer->frame({9}).ids == Ids{2, 9, 3});
  CHECK(tokenizer->frame({9}, &second).ids == Ids{2, 9, 3, 10, 3});
  CHECK(tokenizer->frame({9}, &second).segments == Ids{0, 0, 0, 1, 1});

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
  CHECK(text::pretrained_tokenizer(folder)->size() == 17);

  MadeUp made(R"({"pre_tokenizer": {"type": "BertPreTokenizer"},
    "normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": false},
    "model": {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
              "vocab": {"[UNK]": 0, "The": 1, "the": 2}}})");
  CHECK(made.open()->encode("The the") == Ids{1, 2});
  made.config["tokenizer_class"] = "BertTokenizerFast";
  CHECK(made.open()->encode("The the") == Ids{2, 2});
}

TEST_CASE("SentencePiece follows ALBERT's rules and T5's") {
  const Scratch scratch;
  const auto albert = text::pretrained_tokenizer(tiny_folder(scratch, "albert"));
  CHECK(albert->split("  ``É''  A[MASK]1, ") == Strings{" ", "\"", "e", "\"", " a", "[MASK]", " 1", ","});
  // A tie goes to the longer last piece.
  CHECK(albert->split("abbb axyzb") == Strings{" a", "b", "bb", " a", "<unk>", "b"});
  CHECK(text::load_tokenizer(albert->serialize())->encode("``É abbb") == albert->encode("``É abbb"));

  const auto t5 = text::pretrained_tokenizer(tiny_folder(scratch, "t5"));
  CHECK(t5->split("A a</s>") == Strings{" ", "<unk>", " a", "</s>"});
  CHECK(t5->decode({0, 4, 6, 7, 1}) == "abb 1");
  CHECK(t5->size() == 12);
  CHECK(t5->controls().start == 0);
  CHECK(t5->controls().end == 1);
  CHECK(t5->controls().mask == 2);
  CHECK(t5->knows("ab"));
  CHECK_FALSE(t5->knows("ax"));
}

TEST_CASE("BERT's older files give special tokens and a dotted small i") {
  const Scratch scratch;
  scratch.write("config.json", R"({"model_type": "bert"})");
  scratch.write("vocab.txt", "[PAD]\n[UNK]\n[unused1]\n[CLS]\n[SEP]\n[MASK]\ncat\ni\ni\u0307\n");
  const char* file = GENERATE("tokenizer_config.json", "special_tokens_map.json");
  scratch.write(file, R"({"additional_special_tokens": ["[unused1]", "<new>"]})");
  CHECK(text::pretrained_tokenizer(scratch / ".")->encode("[unused1] cat<new> İ") == Ids{2, 6, 9, 7});
  scratch.write("tokenizer_config.json", R"({"strip_accents": false})");
  CHECK(text::pretrained_tokenizer(scratch / ".")->encode("İ") == Ids{8});
}

TEST_CASE("byte-level BPE merges by rank and from the left") {
  MadeUp made(byte_level_stages);
  if (GENERATE(false, true))
    made.file["model"]["merges"] = Json::parse(R"([["a","a"], ["Ġ","a"], ["aa","b"], ["1","1"]])");
  const auto tokenizer = made.open();
  CHECK(tokenizer->encode("aaab aab  aé") == Ids{3, 0, 1, 2, 5, 2, 4, 6, 7});
  CHECK(tokenizer->decode({4, 6, 7, 7, 6}) == " aé\uFFFD\uFFFD");
  CHECK(tokenizer->token(4) == " a");
  CHECK(tokenizer->token(6) == "\xC3");
  CHECK(tokenizer->controls().unknown == -1);
  CHECK(tokenizer->controls().end == -1);
  CHECK(tokenizer->knows("aé"));
  CHECK(tokenizer->encode("axa") == Ids{3});
  CHECK_FALSE(tokenizer->knows("axa"));

  CHECK(tokenizer->encode("ba111") == Ids{1, 0, 9, 8});
  made.file["model"]["ignore_merges"] = true;
  const Json digits{{"type", "Digits"}, {"individual_digits", true}};
  made.file["pre_tokenizer"] = {{"type", "Sequence"}, {"pretokenizers", {digits, made.file["pre_tokenizer"]}}};
  CHECK(made.open()->encode("ba111") == Ids{10, 8, 8, 8});
}

TEST_CASE("BPE falls back to bytes and fuses unknown characters") {
  MadeUp made(fallback_stages);
  const auto tokenizer = made.open();
  CHECK(tokenizer->encode("a é\naxy") == Ids{8, 6, 3, 4, 5, 7, 0});
  CHECK(tokenizer->decode({6, 8, 3, 4, 7, 3, 5, 0}) == " aéa\uFFFD\uFFFD<unk>");
  CHECK(tokenizer->knows("a\n"));
  CHECK_FALSE(tokenizer->knows("é"));
  made.file["model"]["fuse_unk"] = false;
  CHECK(made.open()->encode("axy") == Ids{8, 0, 0});
}

TEST_CASE("Llama's class marks only the start of a text unless it is legacy") {
  MadeUp made(fallback_stages);
  made.config["tokenizer_class"] = "LlamaTokenizer";
  CHECK(made.open()->encode("a</s>a") == Ids{8, 2, 7});
  made.config["legacy"] = true;
  CHECK(made.open()->encode("a</s>a") == Ids{8, 2, 8});
}

TEST_CASE("a SentencePiece model opens as each class reads it") {
  const Scratch scratch;
  const std::string model = sentencepiece_model({"▁", "a", "b", "ab", "▁a"});
  SECTION("Llama derives merges and adds its start token") {
    scratch.write("tokenizer.model", model);
    scratch.write("tokenizer_config.json", R"({"tokenizer_class": "LlamaTokenizer", "add_bos_token": true})");
    const auto tokenizer = text::pretrained_tokenizer(scratch / ".");
    CHECK(tokenizer->frame(tokenizer->encode("ab a")).ids == Ids{1, 3, 6, 7});
  }
  SECTION("XLM-R moves the pieces up by one") {
    scratch.write("sentencepiece.bpe.model", model);
    scratch.write("config.json", R"({"model_type": "xlm-roberta"})");
    const auto tokenizer = text::pretrained_tokenizer(scratch / ".");
    const Ids ids = tokenizer->encode("ax<mask>");
    CHECK(tokenizer->frame(ids, &ids).ids == Ids{0, 8, 3, 9, 2, 2, 8, 3, 9, 2});
  }
  SECTION("T5 numbers its sentinels backwards") {
    scratch.write("spiece.model", model);
    scratch.write("config.json", R"({"model_type": "t5"})");
    CHECK(text::pretrained_tokenizer(scratch / ".")->encode("a<extra_id_0><extra_id_99>") == Ids{7, 107, 8});
    scratch.write("spiece.model", model.substr(0, model.size() - 1));
    CHECK_THROWS_WITH(text::pretrained_tokenizer(scratch / "."), Says("spiece.model", "cut short"));
  }
}

TEST_CASE("vocab.json and merges.txt open under the class of the model type") {
  const Scratch scratch;
  scratch.write("vocab.json", Json::parse(byte_level_stages)["model"]["vocab"].dump());
  scratch.write("merges.txt", "#version: 0.2\na a\nĠ a\n1 1\n");
  const auto open_as = [&](const std::string& type) {
    scratch.write("config.json", Json{{"model_type", type}}.dump());
    return text::pretrained_tokenizer(scratch / ".");
  };
  CHECK(open_as("gpt2")->encode("11 a<|endoftext|>") == Ids{9, 4, 12});
  CHECK(open_as("gpt2")->controls().pad == 12);
  CHECK(open_as("qwen2")->encode("11e\u0301") == Ids{8, 8, 6, 7});
  CHECK(open_as("qwen2")->controls().start == -1);
  const Ids second{1};
  CHECK(open_as("bart")->frame({0}, &second).ids == Ids{12, 0, 13, 13, 1, 13});
  scratch.write("merges.txt", "a b\n");
  CHECK_THROWS_WITH(open_as("gpt2"), Says("merges.txt", "'a' and 'b'"));
}

TEST_CASE("added tokens follow their options") {
  MadeUp made(byte_level_stages);
  made.file["normalizer"] = {{"type", "Lowercase"}};
  made.add("ba", 10, {"single_word"});
  made.add("<l>", 12, {"lstrip"});
  made.add("<r>", 13, {"rstrip"});
  made.add("<N>", 14, {"normalized"});
  made.add("<l><l>", 15);
  const auto tokenizer = made.open();
  CHECK(tokenizer->encode("ba bab éba") == Ids{10, 2, 1, 0, 1, 2, 6, 7, 1, 0});
  CHECK(tokenizer->encode("b \n<l> <r> \nb") == Ids{1, 12, 2, 13, 1});
  CHECK(tokenizer->encode("<n><N><R><l><l><l>") == Ids{14, 14, 15, 12});
  CHECK(tokenizer->size() == 16);
}

TEST_CASE("a template frames one text and a pair") {
  MadeUp made(byte_level_stages);
  made.add("<s>", 12);
  made.file["post_processor"] = Json::parse(R"({"type": "Sequence", "processors": [
    {"type": "ByteLevel", "add_prefix_space": true, "trim_offsets": false},
    {"type": "TemplateProcessing", "special_tokens": {"<s>": {"id": "<s>", "ids": [12], "tokens": ["<s>"]}},
     "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
     "pair": [{"Sequence": {"id": "A", "type_id": 0}}, {"SpecialToken": {"id": "<s>", "type_id": 1}},
              {"Sequence": {"id": "B", "type_id": 1}}]}]})");
  const Ids second{1, 1};
  CHECK(made.open()->frame({0}).ids == Ids{12, 0});
  CHECK(made.open()->frame({0}, &second).ids == Ids{0, 12, 1, 1});
  CHECK(made.open()->frame({0}, &second).segments == Ids{0, 1, 1, 1});
}

TEST_CASE("spaces are cleaned up across tokens if the folder says so") {
  MadeUp made(unigram_stages);
  const Ids ids{2, 1, 3, 4, 1, 6, 1, 3, 1, 7, 1, 5, 1};
  CHECK(made.open()->decode(ids) == "a 's n ' t . ");
  made.config["clean_up_tokenization_spaces"] = true;
  CHECK(made.open()->decode(ids) == "a'sn't. ");
}

TEST_CASE("Marian has a tokenizer for each side") {
  const Scratch scratch;
  const std::string folder = scratch / ".";
  scratch.write("config.json", R"({"model_type": "marian"})");
  scratch.write("source.spm", sentencepiece_model({"▁", "a", "b", "▁ab"}));
  scratch.write("target.spm", sentencepiece_model({"▁", "a", "b", "▁a"}));
  scratch.write("vocab.json", R"({"</s>": 0, "<unk>": 1, ">>fr<<": 2, "▁ab": 3, "▁a": 4, "b": 5, "<pad>": 6})");
  CHECK(text::has_target_tokenizer(folder));
  const auto source = text::pretrained_tokenizer(folder);
  const auto target = text::load_tokenizer(text::pretrained_tokenizer(folder, text::Side::target)->serialize());
  CHECK(source->frame(source->encode(">>fr<< abx")).ids == Ids{2, 3, 1, 0});
  CHECK(target->encode("ab") == Ids{4, 5});
  CHECK(target->decode({6, 4, 5, 1, 3, 0}) == "ab<unk> ab");
  CHECK(target->controls().start == 6);
  CHECK(target->files().size() == 3);

  scratch.write("target.spm", read_file(scratch / "source.spm"));
  CHECK_FALSE(text::has_target_tokenizer(folder));
  scratch.write("tokenizer_config.json", R"({"separate_vocabs": true})");
  scratch.write("target_vocab.json", R"({"</s>": 0, "<unk>": 1, "▁ab": 2, "<pad>": 3})");
  CHECK(text::has_target_tokenizer(folder));
  CHECK(text::pretrained_tokenizer(folder, text::Side::target)->encode("ab") == Ids{2});
}

TEST_CASE("a stored pretrained tokenizer keeps its files and its chat template") {
  MadeUp made(byte_level_stages);
  made.config.update(Json::parse(R"({"eos_token": {"__type": "AddedToken", "content": "<end>"}, "image_token": "<i>",
    "chat_template": [{"name": "tools", "template": "t"}, {"name": "default", "template": "d"}],
    "truncation_side": "left"})"));
  CHECK(made.open()->chat_template() == "d");
  made.scratch.write("chat_template.jinja", "j\n");
  const std::string bytes = made.open()->serialize();
  const auto loaded = text::load_tokenizer(bytes);
  CHECK(loaded->serialize() == bytes);
  CHECK(loaded->chat_template() == "j\n");
  CHECK(loaded->truncates_start());
  CHECK(loaded->special_tokens() == std::map<std::string, std::string>{{"eos_token", "<end>"}, {"image_token", "<i>"}});
  CHECK(loaded->files().size() == 3);
  CHECK(loaded->files().at("tokenizer.json") == made.file.dump());
  CHECK(text::pretrained_tokenizer(made.scratch / ".", text::Side::target)->serialize() == bytes);

  const auto load_with = [&](const char* old, const char* with) {
    text::load_tokenizer(text::replaced(bytes, old, with));
  };
  CHECK_THROWS_WITH(load_with("\"version\":2", "\"version\":3"), Says("format version 3"));
  CHECK_THROWS_WITH(load_with("chat_template.jinja", "../x"), Says("unknown file", "../x"));
  CHECK_THROWS_WITH(text::load_tokenizer(bytes.substr(0, bytes.size() - 1)), Says("cut short"));
}

TEST_CASE("a pretrained tokenizer of format version 1 keeps its ids and gains files") {
  const auto t5 = text::load_tokenizer(read_file(REEL_SOURCE "/tests/formats/1/t5/source.tokenizer"));
  CHECK(t5->size() == 12);
  CHECK(t5->encode("abb 1x</s>") == Ids{4, 6, 7, 2, 1});

  // Its vocabulary has a piece twice, and no token has the id 8.
  const auto bert = text::load_tokenizer(
      R"({"version":1,"kind":"pretrained"})"
      "\n"
      R"({"family": "bert", "lowercase": true, "strip_accents": true, "isolate_ideographs": true, "scores": [],)"
      R"("pieces": ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "##b", "a"], "normalized": {"COVID": 9},)"
      R"("literal": {"[PAD]": 0, "[UNK]": 1, "[CLS]": 2, "[SEP]": 3, "[MASK]": 4}})"
      "\n");
  CHECK(bert->encode("Ab covid") == Ids{7, 6, 9});
  const Scratch scratch;
  for (const auto& [name, bytes] : bert->files()) scratch.write(name, bytes);
  CHECK(text::pretrained_tokenizer(scratch / ".")->encode("Ab covid") == Ids{7, 6, 9});
}

TEST_CASE("a stream gives whole characters that join to the decoded text") {
  CHECK(stream_pieces(*MadeUp(byte_level_stages).open(), {0, 6, 7, 6}) == Strings{"a", "", "é", "", "\uFFFD"});

  MadeUp cleaning(unigram_stages);
  cleaning.config["clean_up_tokenization_spaces"] = true;
  const Strings lines{"one two  three", "two é one"};
  std::vector<std::unique_ptr<text::Tokenizer>> tokenizers;
  tokenizers.push_back(cleaning.open());
  tokenizers.push_back(MadeUp(fallback_stages).open());
  tokenizers.push_back(std::make_unique<Bytes>());
  for (const auto kind : {text::Tokens::subword, text::Tokens::character, text::Tokens::word}) {
    tokenizers.push_back(text::train_tokenizer({kind}, lines));
  }
  for (const auto& tokenizer : tokenizers) {
    check_stream(*tokenizer, tokenizer->encode(repeated("  one 👍🏽中\uFFFD two é", 9)));
    Ids ids;
    for (int64_t i = 0; i < 500; ++i) ids.push_back(i * i / 7 % tokenizer->size());
    std::erase_if(ids, [](int64_t id) { return id == text::pad_id || id == text::start_id || id == text::end_id; });
    check_stream(*tokenizer, ids);
  }
}

TEST_CASE("a user's tokenizer needs four methods") {
  const Bytes bytes;
  const Ids second{9};
  CHECK(bytes.split("ab") == Strings{"a", "b"});
  CHECK(bytes.frame({8}, &second).ids == Ids{8, text::end_id, 9, text::end_id});
  CHECK(bytes.frame({8}, &second).segments == Ids{0, 0, 1, 1});
  CHECK(bytes.files().empty());
  CHECK_THROWS_WITH(bytes.serialize(), Says("cannot be saved", "serialize"));
}

TEST_CASE("threads share a pretrained tokenizer") {
  const auto tokenizer = MadeUp(byte_level_stages).open();
  const std::string line = repeated("aab é 11", 1000);
  std::string other;
  std::thread thread([&] { other = tokenizer->decode(tokenizer->encode(line)); });
  const std::string own = tokenizer->decode(tokenizer->encode(line));
  thread.join();
  CHECK((own == line && other == line));
}

// Quadratic work would take hours on each of these.
