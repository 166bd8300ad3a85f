#include <sys/wait.h>

#include "testing.h"

namespace {

struct Outcome {
  int status;
  std::string out, err;
};

struct Shell {
  Scratch scratch;

  Shell() {
    scratch.write("a.src", "one\ntwo\nthree\n");
    scratch.write("a.tgt", "eins\nzwei\ndrei\n");
  }

  /// Runs a script in the scratch folder, where `reel` is the command.
  Outcome run(const std::string& script) const {
    scratch.write("script", fmt::format("reel() {{ '{}' \"$@\"; }}\n{}\n", REEL_COMMAND, script));
    const std::string line = fmt::format("cd '{}' && timeout 120 bash script </dev/null >out 2>err", scratch / "");
    const int status = std::system(line.c_str());  // NOLINT(concurrency-mt-unsafe)
    return {WEXITSTATUS(status), read_file(scratch / "out"), read_file(scratch / "err")};
  }

  Outcome train(const std::string& flags = "--steps 2") const {
    Outcome outcome = run("reel train --train a.src a.tgt --out model --hidden 64 " + flags);
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    return outcome;
  }

  /// The one line that a failing script prints.
  std::string complaint(const std::string& script) const {
    const auto [status, out, err] = run(script);
    INFO(script << " printed " << err);
    CHECK((status == 1 || status == 2));
    CHECK(out.empty());
    CHECK(std::ranges::count(err, '\n') == 1);
    return err;
  }
};

}  // namespace

TEST_CASE_METHOD(Shell, "the command trains and translates and scores with each kind of token") {
  const std::string tokens = GENERATE("subword", "char", "word");
  const Outcome training = train(fmt::format(
      "--dev a.src a.tgt --steps 250 --lr 0.01 --dropout 0 --label-smoothing 0 --src-tokens {0} --tgt-tokens {0}",
      tokens));
  CHECK(training.out.empty());
  CHECK_THAT(training.err, Says("dev loss", "tokens/s", "left"));
  CHECK(training.err.find_first_of("\r\x1b") == std::string::npos);
  CHECK(run(R"(printf 'two\r\n\n  \none' | reel translate --model model)").out == "zwei\n\n\neins\n");
  CHECK(run("reel translate --model model --beam 1 <a.src | reel score --ref a.tgt --metric wer").out ==
        "WER = 0.00\n");
}

TEST_CASE_METHOD(Shell, "score passes over blank lines at the end of a file and the case of a flag's value") {
  scratch.write("padded", "eins\nzwei\nvier\n\n \n");
  CHECK(run("reel score --ref padded --metric WER <a.tgt").out == "WER = 33.33\n");
  CHECK(run("reel score --ref a.tgt --metric wer <padded").out == "WER = 33.33\n");
}

TEST_CASE_METHOD(Shell, "each mistake gives one clear message and a failing status") {
  scratch.write("short", "x\ny\n");
  scratch.write("empty", "");
  CHECK_THAT(complaint("reel train --train a.src absent --out m"), Says("absent", "No such file"));
  CHECK_THAT(complaint("reel train --train a.src short --out m"), Says("a.src has 3 lines", "short has 2"));
  CHECK_THAT(complaint("reel train --train empty --out m"), Says("empty"));
  CHECK_THAT(complaint("reel train --trian a.src --out m"), Says("--trian"));
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out m --attention local"), Says("--attention", "local"));
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out m --hidden 7"), Says("even", "7"));
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out m --epochs 1 --steps 1"), Says("--epochs", "--steps"));
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out a.src/m"), Says("a.src", "folder"));
  CHECK_THAT(complaint("reel translate --model absent"), Says("absent"));
  CHECK_THAT(complaint("reel score --ref a.tgt <short"), Says("2 lines", "a.tgt has 3"));
  CHECK_THAT(complaint("reel fly"), Says("fly"));
  CHECK_FALSE(std::filesystem::exists(scratch / "m"));
  train();
  CHECK_THAT(complaint("truncate -s 900 model/model.safetensors; reel translate --model model"),
             Says("model.safetensors"));
}

TEST_CASE_METHOD(Shell, "training replaces a model only when asked to") {
  train();
  const std::string weights = read_file(scratch / "model/model.safetensors");
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out model"), Says("model", "--overwrite"));
  CHECK(read_file(scratch / "model/model.safetensors") == weights);
  train("--steps 3 --overwrite");
  CHECK(read_file(scratch / "model/model.safetensors") != weights);
}

TEST_CASE_METHOD(Shell, "a recipe holds any flag and a typed flag wins") {
  scratch.write("r.toml",
                "\xEF\xBB\xBF# a recipe\r\narch = \"dot\"\r\nhidden = 64\r\nsrc_tokens = \"char\"\r\nepochs = 9\r\n");
  CHECK_THAT(train("--config r.toml --steps 2").err, Says("epoch 2/2"));
  CHECK_THAT(read_file(scratch / "model/config.json"), Says("\"hidden\": 64", "\"attention\": \"dot\"", "\"char\""));
  scratch.write("bad.toml", "hiden = 3\n");
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out m --config bad.toml"), Says("bad.toml", "hiden"));
}

TEST_CASE_METHOD(Shell, "translate answers a line before the next arrives and ends quietly at a closed pipe") {
  train();
  CHECK(run("coproc reel translate --model model\necho one >&${COPROC[1]}\nread -t 60 <&${COPROC[0]}").status == 0);
  const Outcome closed = run("yes '' | reel translate --model model | head -1");
  CHECK(closed.out == "\n");
  CHECK(closed.err.empty());
}

TEST_CASE_METHOD(Shell, "the command trains and translates in each precision and says what it runs on") {
  train("--steps 250 --lr 0.01 --dropout 0 --label-smoothing 0 --precision BF16");
  for (const char* precision : {"auto", "f32", "bf16", "int8"}) {
    CHECK(run(fmt::format("reel translate --model model --precision {} <a.src", precision)).out ==
          "eins\nzwei\ndrei\n");
  }
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out other --precision int8"), Says("--precision", "int8"));
  CHECK_THAT(run("reel --version").out, Says(instruction_set(), "OpenBLAS", "thread"));
}
