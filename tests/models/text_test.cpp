#include <reel/models/text/internal/line_splitter.h>
#include <reel/models/text/internal/sample.h>
#include <reel/models/text/lines.h>
#include <reel/models/text/tokenizer.h>
#include <reel/models/text/unicode.h>

#include "testing.h"

using namespace reel::text;

TEST_CASE("any kind of line end gives the same lines and a byte order mark changes nothing wherever it stands") {
  for (const char* text : {"a\nb\n\nc", "a\r\nb\r\n\r\nc\r\n", "a\rb\r\rc\r", "\uFEFFa\n\uFEFFb\n\nc\uFEFF\n"}) {
    CHECK(split_lines(text, "") == Strings{"a", "b", "", "c"});
  }
  CHECK(split_lines("a\rb\rc\rd\r\ne\n", "") == Strings{"a\rb\rc\rd", "e"});
  CHECK(split_lines("x\u2028y\n  \n", "") == Strings{"x\u2028y", "  "});
}

TEST_CASE("lines come out whole however their bytes arrive") {
  LineSplitter splitter(100);
  splitter.feed("gr\xC3");
  CHECK(splitter.lines.empty());
  splitter.feed("\xBCn\r\nro");
  CHECK(splitter.lines == std::deque<std::string>{"grün"});
  splitter.finish();
  CHECK(splitter.lines == std::deque<std::string>{"grün", "ro"});
}

TEST_CASE("a line past the limit comes out cut between characters and still past the limit") {
  for (size_t most = 1; most < 12; ++most) {
    LineSplitter splitter(most);
    splitter.feed("\xEF\xBB\xBF😀😀😀😀😀😀😀😀\nx\n");
    CHECK((splitter.lines.at(0).size() > most && is_utf8(splitter.lines[0])));
    CHECK(splitter.lines.at(1) == "x");
  }
}

TEST_CASE("text that is not UTF-8 is refused with its file and line and valid UTF-8 is never called invalid") {
  CHECK_THROWS_WITH(split_lines("fine\ngr\xFCn\n", "latin.txt"), Says("latin.txt, line 2", "not UTF-8"));
  CHECK_THROWS_WITH(split_lines({"h\0i\0\n\0", 6}, "wide.txt"),
                    Says("wide.txt, line 1", "zero byte") && !Says("not UTF-8"));
  CHECK(fault_in("\uFFFF \uFFFD \U0010FFFF").empty());
}

TEST_CASE("the sample for subwords has every kind of line whatever their period") {
  const Lines lines(100'000, [](int64_t i) { return std::string(1, static_cast<char>('a' + i % 8)); });
  const Strings taken = sample(lines, 4000);
  CHECK((taken.size() > 2000 && taken.size() <= 4000));
  for (const std::string kind : {"a", "b", "c", "d", "e", "f", "g", "h"}) {
    CHECK(8.0 * std::ranges::count(taken, kind) / taken.size() == Approx(1).margin(0.25));  // five standard deviations
  }
  CHECK(sample(Strings{"long", "longer"}, 1).size() == 1);
}

TEST_CASE("tokenizers give back their training text and make no control id of it even after saving") {
  const Tokens kind = GENERATE(Tokens::subword, Tokens::character, Tokens::word);
  const Strings lines{
      "你好，世界！", "a <unk> b </s> <s> <pad>",  " two  spaces\tand a tab ", "ﬁ ① \"q\" \\ ▅ 😀", "<0x41>",
      "grün",         std::string(5000, 'z') + "ю"};
  const auto trained = train_tokenizer({kind}, lines), loaded = load_tokenizer(trained->serialize());
  for (const std::string& line : lines) {
    const Ids ids = loaded->encode(line);
    CHECK(ids == trained->encode(line));
    CHECK(std::ranges::min(ids) >= first_text_id);
    CHECK(loaded->decode(ids) == line);
    CHECK(loaded->split(line).size() == ids.size());
  }
  CHECK(loaded->encode("gru\u0308n") == loaded->encode("grün"));
  CHECK(loaded->decode(loaded->encode("Ω")) == (kind == Tokens::subword ? "Ω" : "<unk>"));
  CHECK_THROWS_WITH(loaded->decode({loaded->size()}), Says("out of range"));
}

TEST_CASE("a capped vocabulary keeps the commonest words and an impossible one is an error") {
  const auto words = train_tokenizer({Tokens::word}, Strings{"b a b c a b"}, first_text_id + 2);
  CHECK(words->decode(words->encode("a b c")) == "a b <unk>");
  CHECK_THROWS_WITH(train_tokenizer({}, Strings{"abc"}, 100), Says("100", "too small"));
  CHECK_THROWS_WITH(train_tokenizer({}, Strings{" ", ""}), Says("no text"));
  CHECK_THROWS_WITH(train_tokenizer({}, Strings{"a"}, max_vocab + 1), Says("limit", "2000000"));
}

TEST_CASE("a tokenizer can lower-case and decompose") {
  const Tokens kind = GENERATE(Tokens::subword, Tokens::character, Tokens::word);
  const auto tokenizer = train_tokenizer({kind, true, true}, Strings{"GRÜN 한"});
  CHECK(tokenizer->decode(tokenizer->encode("Grün 한")) == "gru\u0308n \u1112\u1161\u11AB");
}

TEST_CASE("words get characters and phonemes get words and sentences get subwords") {
  Strings words, phonemes, sentences, chinese(50, "我喜欢吃苹果。");
  for (int i = 0; i < 50; ++i) {
    words.push_back(fmt::format("word{}", i));
    phonemes.push_back(fmt::format("W ER D AH{}", i % 3));
    sentences.push_back(fmt::format("This is sentence number {}.", i));
  }
  words.emplace_back(60'000, 'x');
  CHECK(suitable_tokens(words) == Tokens::character);
  CHECK(suitable_tokens(chinese) == Tokens::character);
  CHECK(suitable_tokens(phonemes) == Tokens::word);
  CHECK(suitable_tokens(sentences) == Tokens::subword);
}
