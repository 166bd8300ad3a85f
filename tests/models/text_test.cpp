#include <reel/models/text/corpus.h>
#include <reel/models/text/lines.h>
#include <reel/models/text/tokenizer.h>

#include "testing.h"

using namespace reel::text;
using Pairs = std::vector<Pair>;

TEST_CASE("only LF ends a line and CRLF and a byte order mark change nothing") {
  CHECK(split_lines("a\rb\r\nc\n", "") == Strings{"a\rb", "c"});
  CHECK(split_lines("a\n\n  \nb", "") == Strings{"a", "", "  ", "b"});
  CHECK(split_lines("\xEF\xBB\xBFx\u2028y\r\n", "") == Strings{"x\u2028y"});
  CHECK_THROWS_WITH(split_lines("a\rb\r", "old.txt"), Says("old.txt", "CR alone"));
}

TEST_CASE("lines come out whole however their bytes arrive") {
  LineSplitter splitter("pipe");
  CHECK(splitter.feed("gr\xC3").empty());
  CHECK(splitter.feed("\xBCn\r\nro") == Strings{"grün"});
  CHECK(splitter.finish() == Strings{"ro"});
}

TEST_CASE("text that is not UTF-8 is refused with its file and line") {
  CHECK_THROWS_WITH(split_lines("fine\ngr\xFCn\n", "latin.txt"), Says("latin.txt, line 2", "UTF-8"));
  CHECK_THROWS_WITH(split_lines({"h\0i\0\n\0", 6}, "wide.txt"), Says("wide.txt, line 1", "UTF-8"));
}

TEST_CASE("a table has no quoting and skips blank rows and notes extra columns once") {
  const Scratch scratch;
  const Corpus corpus = read_corpus(scratch.write("t.tsv", "\"Hi\tSalut\n\n\t\nGo.\tVa !\tCC-BY\nA\tB\tC\n"));
  CHECK(corpus.pairs == Pairs{{"\"Hi", "Salut"}, {"Go.", "Va !"}, {"A", "B"}});
  REQUIRE(corpus.notices.size() == 1);
  CHECK_THAT(corpus.notices[0], Says("columns", "2 lines", "line 4"));
  CHECK_THROWS_WITH(read_corpus(scratch.write("u.tsv", "a\tb\nc,d\n")), Says("u.tsv, line 2", "no tab"));
  CHECK_THROWS_WITH(read_corpus(scratch.write("v.tsv", "\n \n")), Says("v.tsv", "empty"));
}

TEST_CASE("two files must pair up and a pair with an empty side is dropped whole and counted") {
  const Scratch scratch;
  const std::string three = scratch.write("three", "a\n\nc\n");
  const Corpus corpus = read_corpus(three, scratch.write("full", "x\ny\nz\n\n"));
  CHECK(corpus.pairs == Pairs{{"a", "x"}, {"c", "z"}});
  CHECK_THAT(corpus.notices.at(0), Says("1 line", "line 2"));
  CHECK_THROWS_WITH(read_corpus(three, scratch.write("two", "x\ny\n")), Says("three has 3 lines", "two has 2"));
}

TEST_CASE("tokenizers give back their training text and make no control id of it even after saving") {
  const Tokens kind = GENERATE(Tokens::subword, Tokens::character, Tokens::word);
  const Strings lines{
      "你好，世界！", "a <unk> b </s> <s> <pad>",  " two  spaces\tand a tab ", "ﬁ ① \"q\" \\ ▅ 😀", "<0x41>",
      "grün",         std::string(5000, 'z') + "ю"};
  const auto trained = train_tokenizer(kind, lines), loaded = load_tokenizer(kind, trained->serialize());
  for (const std::string& line : lines) {
    const Ids ids = loaded->encode(line);
    CHECK(ids == trained->encode(line));
    CHECK(std::ranges::min(ids) >= first_text_id);
    CHECK(loaded->decode(ids) == line);
  }
  CHECK(loaded->encode("gru\u0308n") == loaded->encode("grün"));
  CHECK(loaded->decode(loaded->encode("Ω")) == (kind == Tokens::subword ? "Ω" : "<unk>"));
  CHECK_THROWS_WITH(loaded->decode({loaded->size()}), Says("out of range"));
}

TEST_CASE("a capped vocabulary keeps the commonest words and an impossible one is an error") {
  const auto words = train_tokenizer(Tokens::word, {"b a b c a b"}, first_text_id + 2);
  CHECK(words->decode(words->encode("a b c")) == "a b <unk>");
  CHECK_THROWS_WITH(train_tokenizer(Tokens::subword, {"abc"}, 100), Says("100", "too small"));
  CHECK_THROWS_WITH(train_tokenizer(Tokens::subword, {" ", ""}), Says("no text"));
}
