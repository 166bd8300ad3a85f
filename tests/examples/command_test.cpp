#include <nlohmann/json.hpp>

#include "shell.h"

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
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out m --header"), Says("--header", "table"));
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out m --hidden 4096 --layers 2"), Says("limit"));
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out m --vocab 250001"), Says("--vocab", "250000"));
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out m --init-from x --hidden 8"),
             Says("--init-from", "--hidden"));
  CHECK_THAT(complaint("paste a.* | gzip | head -c 30 | reel train --train - --out m"), Says("standard input", "gzip"));
  CHECK_THAT(complaint("reel translate --model absent --top-k 3 --beam 2"), Says("--top-k", "--beam"));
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
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out model --overwrite --dropout nan"), Says("nan"));
  CHECK_THAT(complaint("rm model/check*; reel train --train a.src a.tgt --out model --resume"), Says("no checkpoint"));
  CHECK(read_file(scratch / "model/model.safetensors") == weights);
  train("--steps 3 --overwrite");
  CHECK(read_file(scratch / "model/model.safetensors") != weights);
}

TEST_CASE_METHOD(Shell, "overwriting a folder of links leaves the model that they lead to alone") {
  train();
  const std::string linked = "mv model base; cp -as \"$PWD/base\" model; cksum base/*";
  const std::string before = run(linked).out;
  train("--steps 3 --overwrite");
  CHECK(run("cksum base/*").out == before);
  CHECK(run("find model -type l").out.empty());
}

TEST_CASE_METHOD(Shell, "a huge file of junk in a model's folder is refused at once") {
  train();
  for (const std::string name : {"model.safetensors", "source.tokenizer", "config.json"}) {
    CHECK_THAT(complaint(fmt::format(
                   "echo junk, and a hole >model/{0}; truncate -s 1T model/{0}; reel translate --model model", name)),
               Says(name));
  }
}

TEST_CASE_METHOD(Shell, "a recipe holds any flag and a typed flag wins") {
  scratch.write("r.toml",
                "\xEF\xBB\xBF# a recipe\r\narch = \"dot\"\r\nhidden = 64\r\nsrc_tokens = \"char\"\r\nepochs = 9\r\n");
  CHECK_THAT(train("--config r.toml --steps 2").err, Says("epoch 2/2"));
  CHECK_THAT(read_file(scratch / "model/config.json"), Says("\"hidden\": 64", "\"attention\": \"dot\""));
  CHECK_THAT(read_file(scratch / "model/source.tokenizer"), Says("\"kind\":\"char\""));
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

TEST_CASE_METHOD(Shell, "every form of a corpus trains the same model") {
  train();
  const std::string expected = read_file(scratch / "model/model.safetensors");
  scratch.write(
      "t.csv", "\xEF\xBB\xBFNumbers;;\r\nID;Deutsch;English\r\n1;eins;one\r\n2;\"zwei\";two\r\n;;\r\n3;drei;three\r\n");
  for (const char* data :
       {"--train <(gzip <a.src) <(cat a.tgt)", "--train - < <(paste a.src a.tgt | gzip)",
        "--train t.csv --columns english,deutsch", "--train <(gzip <t.csv) --header --columns 3 2"}) {
    INFO(data);
    CHECK(run(fmt::format("reel train --out model --overwrite --hidden 64 --steps 2 {}", data)).status == 0);
    CHECK(read_file(scratch / "model/model.safetensors") == expected);
  }
}

TEST_CASE_METHOD(Shell, "one long line stops neither training nor translation") {
  scratch.write("a.src", fmt::format("one\n{}\n{}\ntwo\n", std::string(600, 'x'), std::string(1 << 20, 'y')));
  scratch.write("a.tgt", "eins\nx\ny\nzwei\n");
  CHECK_THAT(train("--steps 2 --src-tokens char --batch-tokens 50").err,
             Says("65536 bytes", "dropped 1 of the training pairs", "2 pairs"));
  const Outcome outcome = run("reel translate --model model --beam 1 <a.src");
  CHECK(std::ranges::count(outcome.out, '\n') == 4);
  CHECK_THAT(outcome.err, Says("line 2: cut", "line 3: cut"));
  const Outcome latin = run(R"(printf 'one\ngr\xFCn\n' | reel translate --model model)");
  CHECK(std::ranges::count(latin.out, '\n') == 1);
  CHECK_THAT(latin.err, Says("line 2", "UTF-8"));
}

TEST_CASE_METHOD(Shell, "translate gives lists and scores and JSON and a page") {
  train("--steps 250 --lr 0.01 --dropout 0 --label-smoothing 0");
  const auto out = [&](const std::string& script) {
    return run("t() { reel translate --model model \"$@\"; }\n" + script).out;
  };
  CHECK(out("t --n-best 7 <a.src | cut -f1 | uniq -c | xargs") == "7 1 7 2 7 3\n");
  CHECK(out("t --n-best 2 <a.src | cut -f3 | sed -n '1~2p'") == "eins\nzwei\ndrei\n");
  CHECK(out("t --targets a.tgt <a.src") == out("t --scores --last <a.src"));
  CHECK_THAT(run("reel translate --model model --targets a.tgt <a.src").err, Says("perplexity 1.0", "15 tokens"));
  CHECK(out("t --temperature 5 <a.src") == out("t --temperature 5 --batch 1 <a.src"));
  CHECK(out("t --temperature 5 <a.src") != out("t --temperature 5 --seed 2 <a.src"));

  const auto json = nlohmann::json::parse(out("echo two | t --json --n-best 3 --attention-page page.html"));
  CHECK(json["source"] == "two");
  CHECK(json["text"] == "zwei");
  CHECK(json["length"] == 5);
  CHECK(json["n_best"].size() == 3);
  CHECK(json["n_best"][1]["score"] < json["score"]);
  CHECK_THAT(read_file(scratch / "page.html"), Says(">two<", ">zwei<"));
  CHECK_THAT(complaint("reel translate --model model --attention-page a.src"), Says(".html"));
  CHECK_THAT(complaint("mkfifo pipe.html; reel translate --model model --attention-page pipe.html"),
             Says("cannot write pipe"));
}

TEST_CASE_METHOD(Shell, "score can go by the length of the source") {
  scratch.write("sources", "a\na b c\nb b\n");
  scratch.write("outputs", "eins\nvier\nzwei\n");
  CHECK(run("reel score --ref a.tgt --source sources --by-length 2 --metric wer <outputs").out ==
        "WER = 66.67\n1-2 words, 2 lines: WER = 50.00\n3-4 words, 1 lines: WER = 100.00\n");
}

TEST_CASE_METHOD(Shell, "each recipe trains") {
  int recipes = 0;
  for (const auto& file : std::filesystem::directory_iterator(REEL_SOURCE "/examples/seq2seq/recipes")) {
    if (file.path().extension() != ".toml") continue;
    ++recipes;
    train(fmt::format("--steps 2 --dev a.src a.tgt --overwrite --config '{}'", file.path().string()));
  }
  CHECK(recipes == 6);
}

TEST_CASE_METHOD(Shell, "a terminal gets a prompt that outlives a bad line") {
  train("--steps 250 --lr 0.01 --dropout 0 --label-smoothing 0");
  const Outcome outcome = run(R"(printf '\xC3\ntwo\n' | script -qec "'$REEL' translate --model model" /dev/null)");
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, Says("> ", "not UTF-8", "zwei"));
}
