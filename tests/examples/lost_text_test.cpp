// Every line that `translate` is given comes out whole, or fails by itself.
#include <nlohmann/json.hpp>

#include "shell.h"
#include "tiny_folders.h"

namespace {

struct Translating : Shell {
  void learn(const std::string& flags = "") const {
    train("--steps 100 --validate-every 100 --lr 0.01 --dropout 0 --label-smoothing 0 " + flags);
  }

  void learn_sentences() const {
    scratch.write("a.src", "Dogs run fast.\nCats sleep well.\nBirds sing now.\n");
    scratch.write("a.tgt", "Hunde rennen.\nKatzen schlafen.\nVögel singen.\n");
    learn("--src-tokens word --tgt-tokens word");
  }

  Outcome translate(const std::string& input, const std::string& flags = "", const std::string& model = "model") const {
    scratch.write("input", input);
    return run(fmt::format("reel translate --model {} {} <input", model, flags));
  }

  nlohmann::json json_of(const std::string& input, const std::string& flags, const std::string& model = "model") const {
    return nlohmann::json::parse(translate(input, "--json " + flags, model).out);
  }

  std::string verdict_on(const std::string& pairs, const std::string& flags = "") const {
    scratch.write("pairs", pairs);
    return run("reel train --train pairs --out other --overwrite --hidden 2 --steps 1 " + flags).err;
  }
};

std::string repeated(const std::string& text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

}  // namespace

TEST_CASE_METHOD(Translating, "a model of sentences translates a longer line sentence by sentence") {
  learn_sentences();
  CHECK(translate("Birds sing now. Dogs run fast. Cats sleep well.\n\nDogs run fast.\n").out ==
        "Vögel singen. Hunde rennen. Katzen schlafen.\n\nHunde rennen.\n");
  CHECK(translate(repeated("Dogs run fast. ", 200) + "Cats sleep well.", "--beam 1").out ==
        repeated("Hunde rennen. ", 200) + "Katzen schlafen.\n");
  CHECK(json_of(repeated("Dogs run fast ", 200), "--beam 1")["sentences"].size() > 20);
  CHECK(json_of(repeated("Dogs run fast ", 30), "--beam 1")["sentences"].size() == 4);  // 420 bytes, in parts of 120
  CHECK(translate("Dogs\u00A0run  fast.").out == "Hunde rennen.\n");
  CHECK(json_of("Dogs run fast. Cats sleep well.", "")["sentences"][1]["source"] == "Cats sleep well.");
  CHECK_FALSE(json_of("Dogs run fast. Cats sleep well.", "--no-split-sentences").contains("sentences"));
  CHECK(translate("Dogs run fast. Cats sleep well.", "--n-best 2 --attention-page p.html").out.starts_with("1\t"));
  CHECK_THAT(read_file(scratch / "p.html"), Says("Line 1, sentence 2"));
}

TEST_CASE_METHOD(Translating, "training splits only if the pairs are single sentences whose lengths go together") {
  const auto whole = Says("read each line whole"), split = Says("sentence by sentence");
  CHECK_THAT(verdict_on("Go.\tGeh.\nWe all go home now.\tWir gehen alle heim.\n"), split);
  CHECK_THAT(verdict_on("The dog runs.\tสุนัขวิ่ง\n"), split);
  CHECK_THAT(verdict_on("Go.\tGeh.\n", "--no-split-sentences"), whole);
  CHECK_THAT(verdict_on("It rained. We stayed in.\tWe stayed in.\n"), whole && Says("single sentences"));
  CHECK_THAT(verdict_on("Why?\tI have no idea at all.\nDid you like that film?\tYes.\n"), whole && Says("lengths"));
  CHECK_THAT(verdict_on("A cat.\tAH K AE T\n"), whole);
  CHECK_THAT(read_file(scratch / "other/config.json"), Says(R"("split_sentences": false)"));
  CHECK_THAT(verdict_on("A cat.\tAH K AE T\n", "--split-sentences"), split);
}

TEST_CASE_METHOD(Translating, "a bad line fails alone and the lines stay aligned") {
  learn();
  const std::string input = "one\nl\xE4uft\n" + std::string(600, 'e') + "\nΩμέγα\ntwo\n";
  const Outcome outcome = translate(input);
  CHECK(outcome.out == "eins\n\n\n\nzwei\n");
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, Says("line 2 failed", "line 3 failed", "line 4 failed", "3 of 5 lines"));
  CHECK_THAT(translate(input, "--json").out, Says(R"({"line":2,"error":"it is not UTF-8"})", R"("text":"zwei")"));
  CHECK(run("reel translate --model model <input 2>/dev/full").out == outcome.out);
  CHECK(run("reel translate --model model --targets <(yes eins | head -5) <input | grep -c inf").out == "2\n");
  CHECK_THAT(complaint("reel translate --model model --targets <(paste a.*) <a.src"), Says("table", "cut -f2"));
  CHECK(run("gzip <a.src | reel translate --model model").out == "eins\nzwei\ndrei\n");
  CHECK(translate("one\rtwo\r").out == "eins\nzwei\n");
}

TEST_CASE_METHOD(Translating, "letters of the case that a model never saw are read and others are named") {
  learn();
  const Outcome outcome = translate("THREE\nthre€\n");
  CHECK(outcome.out.starts_with("drei\n"));
  CHECK(outcome.err == "line 2: the model has no token for '€'\n");
  CHECK(json_of("three", "--max-length 2")["cut"] == true);
  CHECK_THAT(translate("three", "--max-length 2").err, Says("line 1", "stopped"));
}

TEST_CASE_METHOD(Translating, "answers come before the whole input is translated") {
  train();
  // Only if the first answers are written alone can the closed pipe end the command before it gets to the last line.
  const Outcome outcome = run(R"((yes '' | head -20000; printf '%0600d\n' 0) >input
      mkfifo pipe; exec 3<>pipe 4>pipe 3<&-
      reel translate --model model <input >&4; echo $?)");
  CHECK(outcome.out == "141\n");
  CHECK(outcome.err.empty());
  CHECK_THAT(run(R"(script -qec "'$REEL' translate --model model <a.src >answers" /dev/null)").out,
             Says("3 lines done"));
}

TEST_CASE_METHOD(Translating, "T5's prefix tells whether a line is split and an output runs to the model's limit") {
  tiny_folder(scratch, "t5");
  const std::string line = "a abbb. a abbb.";
  const auto sentences = [&](const std::string& input, const std::string& flags) {
    return json_of(input, "--max-length 1 " + flags, "t5").value("sentences", nlohmann::json::array()).size();
  };
  CHECK(sentences(line, "--prefix 'translate English to German:'") == 2);
  CHECK(sentences("Translate to German: " + line, "") == 2);
  CHECK(sentences(line, "--prefix summarize:") == 0);
  CHECK(sentences(line, "") == 0);
  CHECK(sentences("Translated by: " + line, "") == 0);

  const NamedTensors weights = load_tensors(scratch / "t5/model.safetensors");
  select(weights.at("shared.weight"), 0, 1).assign(zeros({4}));  // some token is then likelier than the end
  save_tensors(weights, scratch / "t5/model.safetensors");
  const nlohmann::json endless = json_of("a", "--beam 1 --keep-unknown", "t5");
  CHECK(endless["length"] == 513);
  CHECK(endless["cut"] == true);
}

TEST_CASE_METHOD(Translating,
                 "fine-tuning refuses text that the model cannot write and T5 copies what it cannot read") {
  tiny_folder(scratch, "t5");
  scratch.write("pairs", "a eñb\teñb\n");
  const std::string tune =
      "reel train --train pairs --init-from t5 --out tuned --lr 0.03 --steps 200 --validate-every 200 --dropout 0 ";
  const Outcome refused = run(tune);
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Says("outside the model's vocabulary", "--allow-unknown"));
  REQUIRE(run(tune + "--allow-unknown").status == 0);
  const Outcome outcome = translate("a eßb", "", "tuned");
  CHECK(outcome.out == "eßb\n");
  CHECK_THAT(outcome.err, Says("no token for 'ß'"));
  CHECK(translate("a eßb", "--keep-unknown", "tuned").out == "e<unk>b\n");
  const Outcome guess = translate("a eb", "", "tuned");   // it writes what it learned, with nothing to copy
  CHECK((guess.out == "eeb\n" || guess.out == "eab\n"));  // it has tokens for these two vowels
  CHECK_THAT(guess.err, Says("cannot write a character of 'e"));

  train();
  CHECK_THAT(run("echo $'one\\tένα' | reel train --train - --init-from model --out greek").err,
             Says("training targets are outside"));
}
