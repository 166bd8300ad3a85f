#include <reel/models/text/corpus.h>
#include <reel/models/text/lines.h>

#include "testing.h"

using namespace reel::text;
using Pairs = std::vector<Pair>;

namespace {

Pairs pairs_of(const Corpus& corpus) {
  Pairs pairs(corpus.size());
  for (int64_t i = 0; i < corpus.size(); ++i) pairs[i] = corpus[i];
  return pairs;
}

struct Files : Scratch {
  Corpus table(const std::string& name, std::string_view bytes, const TableOptions& options = {}) const {
    return read_table(write(name, bytes), options);
  }
};

const Pairs clean{{"Hi, \"you\"", "Salut"}, {"Go.", "Va ; cours !"}};

}  // namespace

TEST_CASE_METHOD(Files, "TSV has no quoting and skips blank rows and notes extra columns once") {
  const Corpus corpus = table("t.tsv", "\"Hi\tSalut\n\n\t\nGo.\tVa !\tCC-BY\n\"A\"\tB\tC\n");
  CHECK(pairs_of(corpus) == Pairs{{"\"Hi", "Salut"}, {"Go.", "Va !"}, {"\"A\"", "B"}});
  REQUIRE(corpus.notices.size() == 1);
  CHECK_THAT(corpus.notices[0], Says("columns", "2 lines", "line 4"));
  CHECK_THROWS_WITH(table("u.tsv", "a\tb\nc,d\n"), Says("u.tsv, line 2", "no tab"));
  CHECK_THROWS_WITH(table("v.tsv", "\n \n"), Says("v.tsv", "empty"));
  CHECK_THROWS_WITH(table("w.txt", "One, two.\nThree.\nFour.\n"), Says("w.txt, line 1", "no tab"));
}

TEST_CASE_METHOD(Files, "a table gives the same pairs however a spreadsheet saves it") {
  const std::string bytes = GENERATE("\"Hi, \"\"you\"\"\",Salut\nGo.,Va ; cours !\n",
                                     "\xEF\xBB\xBF\"Hi, \"\"you\"\"\",Salut\r\n,\r\n\r\nGo.,Va ; cours !",
                                     "\"Hi, \"\"you\"\"\";Salut\r\nGo.;\"Va ; cours !\"\r\n",
                                     "sep=;\r\n\"Hi, \"\"you\"\"\";Salut\r\nGo.;\"Va ; cours !\"\r\n",
                                     "\"Hi, \"\"you\"\"\"|Salut\nGo.|Va ; cours !\n",
                                     "\"Hi,\r\n\"\"you\"\"\", \"Salut\",,\n\"Go.\", \"Va ; cours !\",,\n");
  for (const char* name : {"t.csv", "T.CSV", "pipe"}) CHECK(pairs_of(table(name, bytes)) == clean);
}

TEST_CASE_METHOD(Files, "tabs with a spreadsheet's quotes are noted and are read as CSV when asked") {
  const std::string bytes = "\"Hi, \"\"you\"\"\"\tSalut\nGo.\tVa ; cours !\n";
  CHECK_THAT(table("t.txt", bytes).notices.at(0), Says("quotes", "--separator tab", "line 1"));
  CHECK(pairs_of(table("t.txt", bytes, {.separator = '\t'})) == clean);
  CHECK(pairs_of(table("t.csv", bytes)) == clean);
  CHECK_THAT(table("t.txt", "a\t\"b\nc\"\td\n").notices.at(0), Says("--separator tab", "line 1"));
  CHECK_THROWS_WITH(table("t.txt", "a\t\"b\nc\"\nd\te\n"), Says("line 2", "quote on line 1", "--separator tab"));
  CHECK_THAT(table("t.csv", "a,b\nc,\"d\ne\"\n").notices.at(0), Says("several lines", "line 2"));
}

TEST_CASE_METHOD(Files, "decomposed accents are composed and CR alone is named even before a last LF") {
  CHECK(table("t.tsv", "gru\u0308n\te\u0301\n")[0] == Pair{"grün", "é"});
  CHECK_THROWS_WITH(table("t.tsv", "a\tb\rc\td\r\n"), Says("CR alone"));
}

TEST_CASE_METHOD(Files, "CSV that could be misread is refused with its line and its cause") {
  CHECK_THROWS_WITH(table("t.csv", "a,b\nHi, you,Salut\nc,d\n"), Says("t.csv, line 2", "3 cells", "quotes"));
  CHECK_THROWS_WITH(table("t.csv", "Hi, you,Salut\na,b\nc,d\n"), Says("line 2", "2 cells", "line 1 has 3"));
  CHECK_THROWS_WITH(table("t.csv", "a,b\n\"c,d\ne,f\n"), Says("line 2", "never closes"));
  CHECK_THROWS_WITH(table("t.csv", "a,b\nsay \"c\",d\n"), Says("line 2", "quote"));
  CHECK_THROWS_WITH(table("t.csv", "a,b\nc\n"), Says("line 2", "no comma"));
  CHECK_THROWS_WITH(table("t.csv", "a,b;c\nd;e,f\n"), Says("comma", "semicolon", "--separator"));
  CHECK(pairs_of(table("t.csv", "a,b;c\nd;e,f\n", {.separator = ';'})) == Pairs{{"a,b", "c"}, {"d", "e,f"}});
}

TEST_CASE_METHOD(Files, "columns go by number or by name and titles above a header are passed over") {
  const std::string bytes = "My phrases,,\nMade in May\n\n,English, FRANÇAIS\n0,Go.,Va !\n1,Hi,Salut\n";
  const Pairs forward{{"Go.", "Va !"}, {"Hi", "Salut"}}, backward{{"Va !", "Go."}, {"Salut", "Hi"}};
  CHECK(pairs_of(table("t.csv", bytes, {.header = true})) == forward);
  CHECK(pairs_of(table("t.csv", bytes, {.columns = {"français", "english"}})) == backward);
  CHECK(pairs_of(table("t.csv", bytes, {.columns = {"3", "2"}, .header = true})) == backward);
  CHECK(pairs_of(table("t.tsv", "0\tGo.\tVa !\n1\tHi\tSalut\n", {.columns = {"3", "2"}})) == backward);
  CHECK_THROWS_WITH(table("t.csv", bytes, {.columns = {"english", "german"}}), Says("'german'", "line 4", "'English'"));
  CHECK_THROWS_WITH(table("t.tsv", "a\tb\n", {.columns = {"1", "3"}}), Says("line 1", "no column 3"));
  CHECK_THROWS_WITH(table("t.tsv", "a\tb\n", {.columns = {"0", "1"}}), Says("from 1"));
  CHECK_THROWS_WITH(table("t.tsv", "a\tA\tb\n", {.columns = {"a", "b"}}), Says("two columns", "'a'"));
  CHECK_THAT(table("t.tsv", "Source\tTarget\na\tb\n").notices.at(0), Says("--header"));
}

TEST_CASE_METHOD(Files, "two files must pair up and a pair with an empty side is dropped whole and counted") {
  const std::string three = write("three", "a\n\nc\td\n");
  const Corpus corpus = read_aligned(three, write("full", "x\ny\nz\n\n"));
  CHECK(pairs_of(corpus) == Pairs{{"a", "x"}, {"c\td", "z"}});
  CHECK_THAT(corpus.notices.at(0), Says("1 line", "line 2"));
  CHECK_THROWS_WITH(read_aligned(three, write("two", "x\ny\n")), Says("three has 3 lines", "two has 2"));
  CHECK_THAT(read_aligned(write("p", "a\tb\n"), write("q", "c\td\n")).notices.at(0), Says("look like tables"));
}

TEST_CASE_METHOD(Files, "one long line is dropped and counted in every form") {
  const std::string huge(3 * max_line_bytes, 'x');
  const Pairs rest{{"a", "b"}, {"c", "d"}};
  for (const Corpus& corpus : {table("t.tsv", "a\tb\n" + huge + "\ty\nc\td\n"),
                               table("t.csv", fmt::format("a,b\n\"{0}\n{0}\",y\nc,d\n", huge)),
                               read_aligned(write("s", "a\ny\nc\n"), write("t", "b\n" + huge + "\nd\n"))}) {
    CHECK(pairs_of(corpus) == rest);
    CHECK_THAT(corpus.notices.at(0), Says("65536 bytes", "line 2"));
  }
}

TEST_CASE("a corpus that outgrows its memory gives back each pair") {
  const auto pair = [](int i) { return Pair{std::string(20'000 + i, 's'), std::to_string(i)}; };
  Corpus corpus;
  for (int i = 0; i < 1800; ++i) corpus.push_back(pair(i));
  int wrong = 0;
  for (int i = 0; i < 1800; ++i) wrong += corpus[i] != pair(i);
  CHECK(wrong == 0);
  CHECK_THROWS_WITH(corpus[1800], Says("1800", "out of range"));
}
