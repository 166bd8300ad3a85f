#include "shell.h"

TEST_CASE_METHOD(Shell, "several folders make an ensemble unless their vocabularies differ") {
  train("--steps 150 --lr 0.01 --dropout 0");
  const std::string another = "reel train --train a.src a.tgt --hidden 32 ";
  REQUIRE(run(another + "--out second --steps 2 --seed 2").status == 0);
  REQUIRE(run(another + "--out words --steps 2 --tgt-tokens word").status == 0);
  CHECK(run("reel translate --model second <a.src").out != "eins\nzwei\ndrei\n");
  CHECK(run("reel translate --model second --model model <a.src").out == "eins\nzwei\ndrei\n");
  CHECK_THAT(complaint("reel translate --model model --model second --model words <a.src"),
             Says("1 and 3", "target vocabularies"));
  REQUIRE(run("reel export --model second --as reel --precision int8 --out small").status == 0);
  CHECK_THAT(complaint("reel translate --model model --model small <a.src"), Says("--precision"));
  CHECK(run("reel translate --model model --model small --precision int8 <a.src").out == "eins\nzwei\ndrei\n");
}

TEST_CASE_METHOD(Shell, "a consistency loss is refused without dropout") {
  const Outcome outcome = run("reel train --train a.src a.tgt --out model --consistency 2 --dropout 0");
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, Says("--consistency", "has none"));
}

TEST_CASE_METHOD(Shell, "a run with a consistency loss learns and resumes only with the same weight") {
  const std::string flags =
      "--lr 0.01 --dropout 0.1 --steps 150 " + std::string(GENERATE("", "--arch transformer --layers 1"));
  train(flags + " --consistency 2");
  CHECK(run("reel translate --model model <a.src").out == "eins\nzwei\ndrei\n");
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out model --hidden 64 --resume " + flags),
             Says("consistency = 2", "this one 0"));
}

TEST_CASE_METHOD(Shell, "a run under Muon learns and resumes only under Muon") {
  const std::string flags =
      "--lr 0.01 --dropout 0 --steps 100 " + std::string(GENERATE("", "--arch transformer --layers 1"));
  train(flags + " --optimizer Muon");
  CHECK(run("reel translate --model model <a.src").out == "eins\nzwei\ndrei\n");
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out model --hidden 64 --resume " + flags),
             Says("optimizer = muon", "this one adam"));
}

TEST_CASE_METHOD(Shell, "weight decay shrinks the matrices alone and is a new Transformer's default") {
  const std::string optimizer = GENERATE("adam", "muon");
  const auto after_a_step = [&](const std::string& flags) {
    train("--arch transformer --layers 1 --steps 1 --lr 0.1 --overwrite --optimizer " + optimizer + flags);
    return load_tensors(scratch / "model/model.safetensors");
  };
  const NamedTensors plain = after_a_step(" --weight-decay 0");
  const NamedTensors usual = after_a_step("");
  const NamedTensors strong = after_a_step(" --weight-decay 1");

  // The step takes lr x decay x the first weights off, so the default of 0.2 lies a fifth of the way.
  for (const auto& [name, weight] : plain) {
    INFO(name);
    CHECK(any(strong.at(name) != weight).item<bool>() == (weight.dim() == 2));
    CHECK_THAT(usual.at(name), Near(0.8 * weight + 0.2 * strong.at(name)));
  }
}
