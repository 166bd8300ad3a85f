#include <reel/models/text/sentences.h>

#include "testing.h"

using namespace reel::text;

TEST_CASE("sentences end at stops but not at those of abbreviations or ordinals or links or short quotations") {
  const std::vector<Strings> texts{
      {"Take one pill a day.", "Do not drive!", "Why?", "Because..."},
      {"Dr. Jones met Mr. J. R. Smith, e.g. at St. Paul's.", "They left at 5 p.m.", "Then it rained."},
      {"See No. 5 and fig. 3 of the U.S. Army.", "I said no.", "Nobody came."},
      {"Er kam am 3. Mai, z. B. mit dem 2. Zug bzw. Bus.", "Er trägt die Nummer 7.", "Hunde bellen."},
      {"He was born in 1990.", "Prices rose 3.5 percent.", "20 people came."},
      {"Go to https://example.com/a.b?c=D.", "Write to a.b@example.org.", "Thanks."},
      {"\"Stop!\" she said.", "He said, \"Go home.\"", "(It was late.)", "A sign reads \"Stop. Go.\" in red."},
      {"„Halt!“, rief er.", "Sie sagte: »Geh.«", "« Bonjour ! »", "Il part."},
      {"1. Take a pill.", "2. Sleep."},
      {"a dog runs .", "a cat sleeps ."},
      {"Take one a day.", "do not drive.", "keep away from kids."},
      {"Ludwig XIV. war König.", "Er sagt: \"Ein Hund läuft weg.", "Eine Katze schläft.\""},
      {"It has approx. five km. and more.", "Wait… what?"},
      {"यह घर है।", "वह पेड़ है।"},
      {"هل أنت هنا؟", "نعم."},
      {"他来了。", "你好吗？", "她说：“很好！”", "“走吧。”"},
      {"「行こう。」と言った。", "雨だ。"}};
  for (const Strings& sentences : texts) CHECK(split_sentences(join_sentences(sentences)) == sentences);
  CHECK(join_sentences({"他来了。", "", "好。", "A.", "B."}) == "他来了。好。A. B.");
  CHECK(split_sentences(" Title\n\nIt starts.\u00A0 Here ") == Strings{"Title", "It starts.", "Here"});
  CHECK(split_sentences("Er läuft.Eine Katze ruft System.Console.") ==
        Strings{"Er läuft.", "Eine Katze ruft System.Console."});
  CHECK(split_sentences("  ").empty());
}

TEST_CASE("splitting loses nothing but the spaces between sentences whatever the marks") {
  const Strings pieces{"a", "B", " ",  " ",  ".",  "?", "\"", "(", ")", "„", "“",
                       "»", "«", "。", "」", "好", "3", "\n", "…", ",", "，"};
  const auto without_spaces = [](const Strings& parts) {
    std::string text;
    for (const std::string& part : parts) text += part;
    std::erase_if(text, [](char c) { return c == ' ' || c == '\n'; });
    return text;
  };
  Generator generator(1);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text;
    for (uint64_t count = generator() % 30; count > 0; --count) text += pieces[generator() % pieces.size()];
    REQUIRE(without_spaces(split_sentences(text)) == without_spaces({text}));
    REQUIRE(without_spaces(split_clauses(text, 8)) == without_spaces({text}));
  }
}

TEST_CASE("a sentence without an end is cut at commas where it has them and otherwise at spaces") {
  CHECK(split_clauses("one two, three four five six seven", 16) == Strings{"one two,", "three four five", "six seven"});
  CHECK(split_clauses("abcdefghij k", 4) == Strings{"abcdefghij", "k"});
  CHECK(split_clauses("一二三，四五六", 15) == Strings{"一二三，", "四五六"});
}
