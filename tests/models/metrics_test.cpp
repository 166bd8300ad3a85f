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
