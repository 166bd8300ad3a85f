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

TEST_CASE_METHOD(Files, "TSV skips blank rows and further columns but refuses a row of another width") {
  const Corpus corpus = table("t.tsv", "\"Hi\tSalut\tCC-BY\n\n\t\nGo.\tVa !\tCC-BY\n\"A\"\tB\tC\n");
  CHECK(pairs_of(corpus) == Pairs{{"\"Hi", "Salut"}, {"Go.", "Va !"}, {"\"A\"", "B"}});
  CHECK_THAT(corpus.notices.at(0), Says("of 3 columns"));
  CHECK_THROWS_WITH(table("t.tsv", "a\tb\nNote:\tc\td\n"), Says("line 2", "'Note:'", "3 cells", "--literal"));
  CHECK(pairs_of(table("t.tsv", "a\tb\nc\td\te\n", {.literal = true})) == Pairs{{"a", "b"}, {"c", "d"}});
  CHECK_THROWS_WITH(table("u.tsv", "a\tb\nc,d\n"), Says("u.tsv, line 2", "no tab"));
  CHECK_THROWS_WITH(table("v.tsv", "\n \n"), Says("v.tsv", "empty"));
  CHECK_THROWS_WITH(table("w.txt", "One, two.\nThree.\nFour.\n"), Says("w.txt, line 1", "no tab"));
  CHECK_THROWS_WITH(table("x.tsv", "My words\na\tb\nc\td\n"), Says("line 1", "'My words'", "a title needs a header"));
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

TEST_CASE_METHOD(Files, "the whole of a TSV file decides whether its quotes are text") {
  CHECK(pairs_of(table("t.txt", "\"Hi, \"\"you\"\"\"\tSalut\nGo.\tVa ; cours !\n")) == clean);
  CHECK(pairs_of(table("t.txt", "a\t\"b\nc\"\nd\te\n")) == Pairs{{"a", "b c"}, {"d", "e"}});
  CHECK(pairs_of(table("t.txt", "1\t\"a\"\t\"b\"\n2\t\"c\"\t\"d\"\n")) == Pairs{{"a", "b"}, {"c", "d"}});

  // No quote is needed; one is not valid; two stray ones would swallow a row.
  CHECK(pairs_of(table("t.txt", "\"Yes, sir.\"\t\"Ja.\"\nc\td\n")) == Pairs{{"\"Yes, sir.\"", "\"Ja.\""}, {"c", "d"}});
  std::string rows = "\"a\"\"b\"\tc\n";
  for (int i = 0; i < 300; ++i) rows += "d\te\n";
  CHECK(table("t.txt", rows + "5\" nails\tf\n")[0].source == "\"a\"\"b\"");
  CHECK(pairs_of(table("t.txt", "\"Hi.\ta\nBye.\"\tb\n")) == Pairs{{"\"Hi.", "a"}, {"Bye.\"", "b"}});

  CHECK(table("t.txt", "\"a\"\tb\n", {.separator = '\t'})[0].source == "a");
  CHECK(table("t.txt", "\"a\"\t\"b\"\n", {.literal = true})[0].source == "\"a\"");
}

TEST_CASE_METHOD(Files, "headers and titles and ids and JSON Lines give the clean pairs") {
  const std::string bytes =
      GENERATE("source\ttarget\nHund\tdog\nKatze\tcat\n",
               "Animals, so far\n# by hand\n\nGerman\tEnglish\nHund\tdog\nKatze\tcat\n",
               "A\nlong\ntitle\nin\nfive\nDE;EN-US\nHund;dog\nKatze;cat\n",
               "# source, target\nde,en\nHund,dog\nKatze,cat\n", "#src\ttgt\nHund\tdog\nKatze\tcat\n",
               "My \"list\nde,en\nHund,dog\nKatze,cat\n", ",de,en\n0,Hund,dog\n1,Katze,cat\n",
               ",Tier,Animal\n0,Hund,dog\n1,Katze,cat\n", "id,source,target\na,Hund,dog\nb,Katze,cat\n",
               "id,de,en\na,Hund,dog\nb,Katze,cat\n", "target_text,source_text\ndog,Hund\ncat,Katze\n",
               "note,German word,English translation,source_id\nx,Hund,dog,y\nz,Katze,cat,w\n",
               "de\ten\tnote\nHund\tdog\tpet\nKatze\tcat\tpet\n", "de-CH\ten-CA\nHund\tdog\nKatze\tcat\n",
               "source_language,target_language\nHund,dog\nKatze,cat\n",
               "src_lang,tgt_lang,src,tgt\nde,en,Hund,dog\nde,en,Katze,cat\n",
               "84108423\tHund\tdog\n0af3b21c\tKatze\tcat\n", "ID\tTier\tAnimal\na\tHund\tdog\nb\tKatze\tcat\n",
               "http://a\thttp://b\tHund\tdog\nhttp://c\thttp://d\tKatze\tcat\n",
               "\uFEFFde,en\r\nHund,dog\r\n\uFEFFde,en\r\nKatze,cat\r\n",
               "1200\tHund\t77000\tdog\n1201\tKatze\t5\tcat\n", "s1\tHund\tdog\ns2\tKatze\tcat\n",
               "1.25\tHund\tdog\n1.2\tKatze\tcat\n", "de\ten\tHund\tdog\nde\ten\tKatze\tcat\n",
               "Hund\tdog\t1\nKatze\tcat\t1\n", "Hund ||| dog\nKatze ||| cat\n", "Hund\tdog\rKatze\tcat\r",
               "{\"id\": \"0\", \"translation\": {\"de\": \"Hund\", \"en\": \"dog\"}}\n\n{\"translation\": {\"en\": "
               "\"cat\", \"de\": \"Katze\"}}\n",
               "{\"n\": 1, \"output\": \"dog\", \"input\": \"Hund\", \"tags\": [[1]]}\n{\"n\": 2, \"output\": "
               "\"c\\u0061t\", \"input\": \"Katze\"}\n",
               "{\"x\": \"Hund\", \"y\": \"dog\"}\n{\"x\": \"Maus\", \"y\": null}\n{\"x\": \"Katze\", \"y\": \"cat\"}");
  INFO(bytes);
  CHECK(pairs_of(table("pipe", bytes)) == Pairs{{"Hund", "dog"}, {"Katze", "cat"}});
}

TEST_CASE_METHOD(Files, "numbers and names that are real data stay") {
  for (const Pair& first :
       Pairs{{"1", "one"}, {"German", "Deutsch"}, {"source", "Quelle"}, {"No.", "Es."}, {"#a", "#b"}}) {
    CHECK(pairs_of(table("t.tsv", first.source + '\t' + first.target + "\n2\ttwo\n")) == Pairs{first, {"2", "two"}});
  }
  CHECK(table("t.tsv", "ich\tI\n#1\teins\ner\the\nes\tit\n").size() == 4);
  CHECK(table("t.tsv", "a\uFEFF\tb\n", {.literal = true})[0].source == "a\uFEFF");
  CHECK(table("t.csv", "id,source,target\n7,1,one\n8,2,two\n")[0] == Pair{"1", "one"});
  CHECK(table("t.tsv", "it\tes\nhe\ter\n", {.header = false})[0] == Pair{"it", "es"});
}

TEST_CASE_METHOD(Files, "a layout that is in doubt is refused with its row and the option that settles it") {
  CHECK_THROWS_WITH(table("t.csv", "de,en,fr\na,b,c\n"), Says("line 1", "'de', 'en', 'fr'", "--columns"));
  CHECK_THROWS_WITH(table("t.tsv", "1\ta\tb\tc\n2\td\te\tf\n"), Says("line 1", "'1', 'a'", "--columns"));
  CHECK_THROWS_WITH(table("t.tsv", "1\ta\tb\n1\tc\td\n1\te\tf\n"), Says("--columns"));
  for (const char* bytes :
       {"english,translation,source\nDog,Hund,web\n", "source,de,en,label\nweb,Hund,dog,1\n",
        "English,Wolof,source\nDog,Xaj,web\n", "source,English,Wolof\nweb,a,b\nweb,c,d\nweb,e,f\n",
        "id,en,note\nanjing,dog,common\n", "id,text\n1,Hund\n", "news-0\ta\tb\nwiki-1\tc\td\n",
        "3 May 2020\t2020-05-03\tlong\n4 May 2020\t2020-05-04\tlong\n", "train\ta\tb\ntrain\tc\td\ntrain\te\tf\n",
        R"({"id": 1, "source": "Hund", "targets": ["dog"]})"}) {
    INFO(bytes);
    CHECK_THROWS_WITH(table("t", bytes), Says("line 1", "--columns"));
  }
  CHECK_THROWS_WITH(table("t.tsv", "source\ttarget\tscore\na\tb\t0.9\nc\t0.8\n"), Says("line 3", "2 cells"));
  CHECK_THROWS_WITH(table("t.csv", "Made:,today\nBy:,me\nde,en\na,b\n"), Says("line 3", "--columns"));
  CHECK_THROWS_WITH(table("t.tsv", "he\ter\nit\tes\n"), Says("line 2", "'it', 'es'", "--no-header"));
  CHECK_THROWS_WITH(table("t.csv", "de,en\na,b\nen,de\nc,d\n"), Says("line 3", "another order"));
  CHECK_THROWS_WITH(table("t", R"({"instruction": "a", "input": "b", "output": "c"})"),
                    Says("'instruction'", "--columns"));
  CHECK(table("t", R"({"a": "1", "b": "x\ny", "c": "3"})", {.columns = {"C", "b"}})[0] == Pair{"3", "x y"});
  CHECK_THROWS_WITH(table("t", "{\"a\": \"x\", \"b\": \"y\"}\n{\"a\": \"x\",\n"), Says("line 2", "not a JSON object"));
  CHECK_THROWS_WITH(table("t", R"({"messages": [{"role": "user", "content": "a, b"}]})"), Says("two fields of text"));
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
}

TEST_CASE_METHOD(Files, "two files must pair up and a pair with an empty side is dropped whole and counted") {
  const std::string three = write("three", "a\n\nc\td\n");
  const Corpus corpus = read_aligned(three, write("full", "x\ny\nz\n\n"));
  CHECK(pairs_of(corpus) == Pairs{{"a", "x"}, {"c\td", "z"}});
  CHECK_THAT(corpus.notices.at(0), Says("1 line", "line 2"));
  CHECK_THROWS_WITH(read_aligned(three, write("two", "x\ny\n")), Says("three has 3 lines", "two has 2"));
  CHECK_THROWS_WITH(read_aligned(write("p", "a\tb\n"), write("q", "c\td\n")), Says("look like tables", "--literal"));
  CHECK(read_aligned(write("p", "a\tb\n"), write("q", "c\td\n"), {.literal = true})[0] == Pair{"a\tb", "c\td"});
  CHECK(pairs_of(read_aligned(write("p", "de\nHund\n"), write("q", "en\ndog\n"))) == Pairs{{"Hund", "dog"}});
  CHECK_THROWS_WITH(read_aligned(write("p", "a\n\nb\nc\nd\n"), write("q", "a\nb\nc\n\nd\n")),
                    Says("line 2", "line 4", "shifted"));
  CHECK(read_aligned(*this / "p", *this / "q", {.literal = true}).size() == 3);
  CHECK_THROWS_WITH(read_aligned(write("p", "German\na\nb\n"), write("q", "a\nb\n\n")), Says("shifted", "title"));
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
