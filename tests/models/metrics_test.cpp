#include <fmt/ranges.h>
#include <reel/models/text/metrics.h>

#include "testing.h"

using namespace reel::text;

namespace {

auto about(double score) { return Approx(score).epsilon(0).margin(5e-4); }

}  // namespace

TEST_CASE("BLEU and chrF give sacreBLEU's scores") {
  CHECK(bleu({{"a b c d e", {"a b c d f"}}}).score == about(66.874));
  CHECK(bleu({{"a b c d", {"a b c d e"}}}).score == about(77.880));
  CHECK(bleu({{"我喜欢吃苹果", {"我喜欢吃香蕉"}}}, BleuTokens::zh).score == about(50.813));
  CHECK(bleu({{"", {"a"}}}).score == 0);
  CHECK(chrf({{"aa", {"ab"}}}) == about(25));
  CHECK(chrf({{"a b c", {"abc"}}}) == about(100));
}

TEST_CASE("13a sets punctuation apart except inside numbers") {
  const std::vector<Segment> spaced{
      {"It costs 3.50, she said (&quot;no&quot;).", {"It costs 3.50 , she said ( \" no \" ) ."}}};
  CHECK(bleu(spaced).score == about(100));
  CHECK(bleu(spaced).hypothesis_length == 12);
  CHECK(bleu(spaced, BleuTokens::none).hypothesis_length == 6);
}

TEST_CASE("wer counts distinct sources that match no reference and per counts edits") {
  const Strings sources{"read", "read", "cat"}, references{"R IY D", "R EH D", "K AE T"};
  const Strings outputs{"R EH D", "R EH D", "K AA T S"};
  CHECK(wer(segments(outputs, references, sources)) == about(50));
  CHECK(per(segments(outputs, references, sources)) == about(100.0 * 2 / 6));
  CHECK(wer(segments(outputs, references)) == about(100.0 * 2 / 3));
}

TEST_CASE("BLEU's tokens suit the script of the references") {
  const Bleu chinese = bleu({{"我喜欢吃苹果", {"我喜欢吃香蕉"}}}),
             japanese = bleu({{"私はリンゴが好き", {"私はバナナが好き"}}});
  CHECK(chinese.score == about(50.813));
  CHECK_THAT(chinese.signature, Says("nrefs:1|", "tok:zh"));
  CHECK(japanese.score == about(100 * std::pow(5.0 / 8 * 3 / 7 * 1 / 6 * 1 / 10, 0.25)));  // the last is smoothed
  CHECK_THAT(japanese.signature, Says("tok:char"));
  CHECK(suitable_bleu_tokens({{"", {"ฉันชอบแมว"}}}) == BleuTokens::character);
  CHECK(suitable_bleu_tokens({{"", {"We fly to 北京 on Monday."}}}) == BleuTokens::v13a);
}

TEST_CASE("per counts the edits that the whole table of distances gives") {
  Generator generator(1);
  const auto letters = [&](uint64_t least) {
    std::string text(least + generator() % 9, ' ');
    for (char& c : text) c = static_cast<char>('a' + generator() % 3);
    return text;
  };
  for (int trial = 0; trial < 500; ++trial) {
    const std::string a = letters(0), b = letters(1);
    std::vector table(a.size() + 1, std::vector<size_t>(b.size() + 1));
    for (size_t i = 0; i <= a.size(); ++i) {
      for (size_t j = 0; j <= b.size(); ++j) {
        table[i][j] =
            i == 0 || j == 0
                ? i + j
                : std::min({table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + (a[i - 1] != b[j - 1])});
      }
    }
    const auto spaced = [](const std::string& text) { return fmt::format("{}", fmt::join(text, " ")); };
    CHECK(per({{spaced(a), {spaced(b)}}}) == about(100.0 * table.back().back() / b.size()));
  }
}
