#include "shell.h"

TEST_CASE_METHOD(Shell, "score passes over blank lines at the end of a file and the case of a flag's value") {
  scratch.write("padded", "eins\nzwei\nvier\n\n \n");
  CHECK(run("reel score --ref padded --metric WER <a.tgt").out == "WER = 33.33\n");
  CHECK(run("reel score --ref a.tgt --metric wer <padded").out == "WER = 33.33\n");
}

TEST_CASE_METHOD(Shell, "score can go by the length of the source") {
  scratch.write("sources", "a\na b c\nb b\n");
  scratch.write("outputs", "eins\nvier\nzwei\n");
  CHECK(run("reel score --ref a.tgt --source sources --by-length 2 --metric wer <outputs").out ==
        "WER = 66.67\n1-2 words, 2 lines: WER = 50.00\n3-4 words, 1 lines: WER = 100.00\n");
}

TEST_CASE_METHOD(Shell, "score refuses a table for a side and lines that are shifted") {
  CHECK_THAT(complaint("paste a.* >test.tsv; reel score --ref test.tsv <a.tgt"), Says("test.tsv", "cut -f2"));
  CHECK_THAT(complaint("paste -d, a.* >test.csv; reel score --ref test.csv <a.tgt"), Says("test.csv", "table"));
  CHECK(run("echo 'Yes, it is.' >one.csv; reel score --ref one.csv <one.csv").status == 0);
  CHECK_THAT(complaint("reel score --ref a.tgt --source test.tsv <a.tgt"), Says("test.tsv", "cut -f1"));
  CHECK_THAT(complaint("paste <(seq 3) a.tgt | reel score --ref a.tgt"), Says("--scores"));
  CHECK_THAT(complaint("(echo; cat a.tgt) | reel score --ref <(cat a.tgt; echo)"), Says("shifted"));
}

TEST_CASE_METHOD(Shell, "score and training give Chinese and Japanese their own tokens for BLEU") {
  scratch.write("zh", "我喜欢吃香蕉\n");
  const Outcome chinese = run("echo 我喜欢吃苹果 | reel score --ref zh");
  CHECK_THAT(chinese.out, Says("BLEU = 50.81 "));
  CHECK_THAT(chinese.err, Says("tok:zh"));
  scratch.write("ja", "これはペンです\n");
  CHECK_THAT(run("reel score --ref ja <ja").out, Says("BLEU = 100.00 "));
  scratch.write("a.tgt", "我有一个\n你有两只\n他要三本\n");
  CHECK_THAT(train("--dev a.src a.tgt --dev-metric bleu --steps 60 --validate-every 60 --lr 0.01 --dropout 0").err,
             Says("with dev bleu 100.0"));
}

TEST_CASE_METHOD(Shell, "score compares text as it is and says what NFC would change") {
  scratch.write("references", "a b c \u09DC\n");
  scratch.write("outputs", "a b c \u09A1\u09BC\n");
  const Outcome outcome = run("reel score --ref references <outputs");
  CHECK_THAT(outcome.out, Says("BLEU = 59.46 "));  // the fourth root of 3/4 x 2/3 x 1/2 x 1/2
  CHECK_THAT(outcome.err, Says("NFC", "BLEU = 100.00 "));
  CHECK_THAT(run("reel score --ref references <references").err, !Says("NFC"));
}
