// What a pretrained tokenizer refuses, and what it must bear.
#include "made_up_tokenizer.h"

namespace fs = std::filesystem;

TEST_CASE("a megabyte with no space encodes in linear time") {
  constexpr int64_t megabyte = 1 << 20;
  MadeUp made(byte_level_stages);
  made.config["tokenizer_class"] = "Qwen2Tokenizer";
  const auto tokenizer = made.open();
  CHECK(std::ssize(tokenizer->encode(std::string(megabyte, 'a'))) == megabyte / 2);
  CHECK(std::ssize(tokenizer->encode(std::string(megabyte, ' '))) == megabyte);
  CHECK(tokenizer->encode(repeated("\u0301\u0323", megabyte / 4)).empty());
  CHECK(std::ssize(MadeUp(unigram_stages).open()->encode(std::string(megabyte, 's'))) == megabyte + 1);
}

TEST_CASE("added tokens cost no more time when there are 30000") {
  constexpr int64_t count = 30'000;
  const Scratch scratch;
  const std::string folder = tiny_folder(scratch, "bert");
  Json added;
  for (int64_t i = 0; i < count; ++i) added[fmt::format("the{}x", i)] = 16 + i;
  write_file(folder + "/added_tokens.json", added.dump());
  const Ids ids = text::pretrained_tokenizer(folder)->encode(repeated("the the29999x", 100'000));
  CHECK(ids.size() == 200'000);
  CHECK(ids.back() == 16 + count - 1);
}

TEST_CASE("a step or an option that Reel lacks is refused by name") {
  const auto refuses = [](const char* stage, const char* change, const Says& message) {
    MadeUp made(byte_level_stages);
    made.file[stage].merge_patch(Json::parse(change));
    CHECK_THROWS_WITH(made.open(), message && Says("tokenizer.json"));
  };
  refuses("normalizer", R"({"type": "Nmt"})", Says("normalizer 'Nmt'"));
  refuses("normalizer", R"({"type": "NFC", "strict": true})", Says("NFC", "strict = true"));
  refuses("normalizer", R"({"type": "Precompiled", "precompiled_charsmap": "AAAA"})", Says("Precompiled", "damaged"));
  refuses("pre_tokenizer", R"({"type": "UnicodeScripts"})", Says("pre-tokenizer 'UnicodeScripts'"));
  refuses("model", R"({"type": "WordLevel"})", Says("model 'WordLevel'"));
  refuses("model", R"({"dropout": 0.1})", Says("dropout = 0.1"));
  refuses("model", R"({"end_of_word_suffix": "</w>"})", Says("end_of_word_suffix"));
  refuses("model", R"({"vocab": {"z": 2000000}})", Says("2000000", "1999999"));
  refuses("post_processor", R"({"type": "Other"})", Says("post-processor 'Other'"));
  refuses("post_processor", R"({"type": "BertProcessing", "cls": ["a", 0], "sep": ["z", 12]})", Says("id 12"));
  refuses("decoder", R"({"type": "CTC"})", Says("decoder 'CTC'"));
  refuses("decoder", R"({"type": "Strip"})", Says("Strip as step 1"));

  MadeUp made(byte_level_stages);
  made.file["pre_tokenizer"] = split_on("a");
  made.file["pre_tokenizer"]["behavior"] = "Contiguous";
  CHECK_THROWS_WITH(made.open(), Says("Split", "Contiguous"));
  made.config["split_special_tokens"] = true;
  CHECK_THROWS_WITH(made.open(), Says("tokenizer_config.json", "split_special_tokens"));
}

TEST_CASE("a pattern that PCRE2 would read differently is translated or refused") {
  MadeUp made(unigram_stages);
  made.file["pre_tokenizer"] = split_on(R"(\s)");
  CHECK(made.open()->encode("x\u180Ex") == Ids{0});
  CHECK(made.open()->encode("x\u0085x") == Ids{0, 0, 0});
  for (const char* pattern : {R"(\w)", R"(\h)", R"(\p{Han})", "a{1,3}+", "a{,3}", "[a&&b]", "[[:punct:]]", "^a", "a$",
                              "(?m:a)", "(a|aa)+", "a*", "(a", "a{"}) {
    made.file["pre_tokenizer"] = split_on(pattern);
    CHECK_THROWS_WITH(made.open(), Says("pattern", pattern));
  }
  made.file["pre_tokenizer"] = split_on(repeated("(?:a|.)", 40) + "[xy]");
  CHECK_THROWS_WITH(made.open()->encode(std::string(50, 'a')), Says("match limit"));
}

TEST_CASE("a tokenizer's files have limits") {
  MadeUp made(byte_level_stages);
  SECTION("depth") {
    made.config["x"] = Json::parse(repeated("[", 40) + repeated("]", 40));
    CHECK_THROWS_WITH(made.open(), Says("tokenizer_config.json", "nests too deeply"));
    made.config["x"] = "\"" + repeated("[", 40);
    CHECK_NOTHROW(made.open());
  }
  SECTION("a token's length") {
    made.add(std::string(1025, 'x'), 12);
    CHECK_THROWS_WITH(made.open(), Says("1025 bytes", "1024"));
  }
  SECTION("growth") {
    const Json doubling{{"type", "Replace"}, {"pattern", {{"String", "a"}}}, {"content", "aa"}};
    made.file["normalizer"] = {{"type", "Sequence"}, {"normalizers", std::vector<Json>(30, doubling)}};
    CHECK_THROWS_WITH(made.open()->encode("a"), Says("normalizer", "32 times"));
  }
}

TEST_CASE("a folder whose tokenizer cannot open says why") {
  const Scratch scratch;
  const std::string folder = tiny_folder(scratch, "bert");
  const auto refuses = [&](const Says& message) {
    CHECK_THROWS_WITH(text::pretrained_tokenizer(folder), message && Says(folder));
  };
  SECTION("a class that config.json alone names") {
    write_file(folder + "/config.json", R"({"model_type": "bert", "tokenizer_class": "BertJapaneseTokenizer"})");
    refuses(Says("config.json", "BertJapaneseTokenizer"));
  }
  SECTION("a model type with no known class") {
    write_file(folder + "/config.json", R"({"model_type": "mpnet"})");
    refuses(Says("tokenizer_class", "'mpnet'"));
  }
  SECTION("a dangling link") {
    fs::create_symlink("../blobs/1", folder + "/tokenizer_config.json");
    refuses(Says("tokenizer_config.json is a link", "../blobs/1"));
  }
  SECTION("a pointer") {
    write_file(folder + "/vocab.txt", "version https://git-lfs.github.com/spec/v1\n");
    refuses(Says("vocab.txt", "git lfs pull"));
  }
  SECTION("damage") {
    write_file(folder + "/tokenizer.json", "{");
    refuses(Says("tokenizer.json is damaged"));
  }
  SECTION("no vocabulary") {
    fs::remove(folder + "/vocab.txt");
    refuses(Says("tokenizer.json", "vocab.txt"));
  }
  SECTION("no folder") {
    fs::remove_all(folder);
    refuses(Says("no such folder", "hf download"));
  }
}
