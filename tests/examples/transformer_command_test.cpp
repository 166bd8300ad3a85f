#include "shell.h"
#include "tiny_folders.h"

TEST_CASE_METHOD(Shell, "the command trains a Transformer and draws its attention") {
  const std::string flags = GENERATE("--src-tokens subword --tgt-tokens subword --lowercase", "--positions relative",
                                     "--positions learned --src-tokens word");
  train(
      "--arch transformer --layers 1 --heads 2 --feed-forward 32 --steps 150 --lr 0.01 --dropout 0 --inner-dropout 0 " +
      flags);
  CHECK(run("reel translate --model model --attention-page page.html <a.src").out == "eins\nzwei\ndrei\n");
  CHECK(run("reel translate --model model --precision int8 --coverage-penalty 0.1 <a.src").out == "eins\nzwei\ndrei\n");
  CHECK_THAT(read_file(scratch / "page.html"), Says("three", "drei"));
  CHECK((run("cmp <(tail -n +2 model/source.tokenizer) <(tail -n +2 model/target.tokenizer)").status == 0) ==
        flags.starts_with("--src-tokens subword"));
}

TEST_CASE_METHOD(Shell, "a flag of the other architecture is refused") {
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out m --heads 2"), Says("--heads", "luong"));
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out m --arch Transformer --window 2"),
             Says("--window", "transformer"));
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out m --arch transformer --heads 5"), Says("256", "5 heads"));
}

TEST_CASE_METHOD(Shell, "the command fine-tunes a T5 folder and remembers its prefix and resumes to the same bits") {
  tiny_folder(scratch, "t5");
  scratch.write("pairs", "a\t1,\nbb\te\n");
  const std::string tune =
      "reel train --train pairs --init-from t5 --prefix '1,' --lr 0.03 --steps 400 --dropout 0 --label-smoothing 0 ";
  CHECK(run(tune + "--out whole").status == 0);
  CHECK(run("cut -f1 pairs | reel translate --model whole").out == "1,\ne\n");
  const auto scores = [&](const std::string& flags) {
    return run("echo a | reel translate --model whole --scores " + flags).out;
  };
  CHECK(scores("") == scores("--prefix '1, '"));
  CHECK(scores("") != scores("--prefix ''"));

  CHECK_THAT(run(tune + "--out parts --minutes 0.0002").err, Says("out of time"));
  CHECK(run(tune + "--out parts --resume").status == 0);
  CHECK(read_file(scratch / "parts/model.safetensors") == read_file(scratch / "whole/model.safetensors"));
}
