#include <nlohmann/json.hpp>

#include "shell.h"
#include "tiny_generators.h"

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
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out m --hidden 65536 --layers 1000"),
             Says("this machine has"));
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out m --vocab 2000001"), Says("--vocab", "2000000"));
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

TEST_CASE_METHOD(Shell, "a recipe is read as TOML") {
  scratch.write(
      "r.toml",
      "prefix = \"C# to \\\"Java\\\":\"  # a comment\nlr = 1e-3\nsteps = 0x02\ncolumns = [2, 1]\nheader = false\n");
  CHECK(run("paste a.* | reel train --train - --out model --hidden 8 --config r.toml").status == 0);
  CHECK_THAT(read_file(scratch / "model/config.json"), Says(R"("prefix": "C# to \"Java\":")"));
  const auto complaint_of = [&](const std::string& recipe) {
    scratch.write("r.toml", recipe);
    return complaint("reel train --train a.src a.tgt --out m --steps 1 --config r.toml");
  };
  CHECK_THAT(complaint_of("\narch = luong\n"), Says("r.toml, line 2", "quotes"));
  CHECK_THAT(complaint_of("init-from = ''\n"), Says("'init-from' is empty"));
  CHECK_THAT(complaint_of("dev-size = 1\ndev_size = 2\n"), Says("twice"));
}

TEST_CASE_METHOD(Shell, "a flag's value is what was typed") {
  train("--steps 1 --batch 064 --prefix= --lowercase");
  CHECK_THAT(read_file(scratch / "model/log.jsonl"),
             Says(R"("batch":"64")", R"("prefix":"")", R"("lowercase":"true")"));
  const std::string command = "reel train --train a.src a.tgt --out m --steps 1 ";
  for (const std::string flag : {"--init-from", "--dev", "--config", "--seed"}) {
    CHECK_THAT(complaint(command + flag + " ''"), Says(flag, "empty"));
  }
  CHECK_THAT(complaint(command + "--prefix --lowercase"), Says("--prefix", "missing"));
  CHECK_THAT(complaint("reel translate --model model --targets="), Says("--targets", "empty"));
}

TEST_CASE_METHOD(Shell, "sizes are limited by the machine and not by constants") {
  CHECK(run("reel train --train a.src a.tgt --out m --steps 1 --hidden 2 --layers 17 --vocab 256000").status == 0);
}

TEST_CASE_METHOD(Shell, "the help says what wer counts and where --keep-unknown does nothing") {
  CHECK_THAT(run("reel train --help").out,
             Says("--hidden N ", "(default 256)", "--header, --no-header ", "--arch luong|dot|bahdanau|transformer"));
  CHECK_THAT(run("reel score --help").out, Says("whole lines"));
  CHECK_THAT(run("reel translate --help").out, Says("does nothing"));
}

TEST_CASE_METHOD(Shell, "a run that ends worse than a blind guess fails") {
  std::string pairs;
  for (int i = 100; i < 220; ++i) pairs += fmt::format("{}\t{}\n", i, 7 * i);
  scratch.write("pairs", pairs);
  const Outcome outcome = run("reel train --train pairs --out m --hidden 128 --batch 16 --steps 12 --lr 1");
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, Says("diverged", "--lr"));
}

TEST_CASE_METHOD(Shell, "characters of Hangul are decomposed unless that is declined") {
  scratch.write("a.src", "가감\n나라\n다리\n");
  train();
  CHECK_THAT(read_file(scratch / "model/source.tokenizer"), Says(R"("decompose":true)"));
  train("--steps 1 --overwrite --no-decompose");
  CHECK_THAT(read_file(scratch / "model/source.tokenizer"), Says(R"("decompose":false)"));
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
  for (const char* precision : {"auto", "f32", "bf16", "int8", "int4"}) {
    CHECK(run(fmt::format("reel translate --model model --precision {} <a.src", precision)).out ==
          "eins\nzwei\ndrei\n");
  }
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out other --precision int8"), Says("--precision", "int8"));
  CHECK_THAT(run("reel --version").out, Says(instruction_set(), "OpenBLAS", "thread"));
  CHECK_THAT(run("REEL_NUM_THREADS=7 reel --version").out, Says("7 threads"));
  CHECK_THAT(run("REEL_NUM_THREADS=7x reel --version").err, Says("REEL_NUM_THREADS", "'7x'"));
}

TEST_CASE_METHOD(Shell, "OpenBLAS is used only where its vectors are as wide as Reel's") {
  const auto is_used = [&](const std::string& ours, const std::string& theirs) {
    const std::string version = run(fmt::format("REEL_ISA={} OPENBLAS_CORETYPE={} reel --version", ours, theirs)).out;
    CHECK_THAT(version, Says(ours, "OpenBLAS"));
    return version.find("(unused)") == std::string::npos;
  };
  const std::map<std::string, std::string> kernel_for{{"avx512", "SkylakeX"}, {"avx2", "Haswell"}};
  for (const std::string& ours : instruction_sets()) {
    if (!kernel_for.contains(ours)) continue;
    CHECK(is_used(ours, kernel_for.at(ours)));
    CHECK_FALSE(is_used(ours, "Prescott"));  // its fallback on a CPU that it does not know
  }
}

TEST_CASE_METHOD(Shell, "one long line stops neither training nor translation") {
  scratch.write("a.src", fmt::format("one\n{}\n{}\ntwo\n", std::string(600, 'x'), std::string(1 << 20, 'y')));
  scratch.write("a.tgt", "eins\nx\ny\nzwei\n");
  CHECK_THAT(train("--steps 2 --src-tokens char --batch-tokens 50").err,
             Says("65536 bytes", "dropped 1 of the 3 training pairs", "2 pairs"));
  const Outcome outcome = run("reel translate --model model --beam 1 <a.src");
  CHECK(std::ranges::count(outcome.out, '\n') == 4);
  CHECK_THAT(outcome.err, Says("line 2 failed", "line 3 failed", "512 tokens", "2 of 4 lines failed"));
  CHECK(outcome.status == 1);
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

TEST_CASE_METHOD(Shell, "each recipe trains") {
  int recipes = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(REEL_SOURCE "/examples/seq2seq/recipes")) {
    if (file.path().extension() != ".toml") continue;
    ++recipes;
    const std::string flags =
        fmt::format("--steps 2 --dev a.src a.tgt --overwrite --config '{}'", file.path().string());
    if (file.path().stem() != "chat") {
      train(flags);
      continue;
    }
    CHECK(
        run("reel train --train a.src a.tgt --out tuned --init-from " + tiny_generator(scratch, "llama") + " " + flags)
            .status == 0);
  }
  CHECK(recipes == 13);
}

TEST_CASE_METHOD(Shell, "a terminal gets a prompt that outlives a bad line") {
  train("--steps 250 --lr 0.01 --dropout 0 --label-smoothing 0");
  const Outcome outcome = run(R"(printf '\xC3\ntwo\n' | script -qec "'$REEL' translate --model model" /dev/null)");
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.out, Says("> ", "not UTF-8", "zwei"));
}
