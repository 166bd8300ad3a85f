#include <reel/models/seq2seq/chat.h>

#include "shell.h"
#include "tiny_generators.h"

TEST_CASE_METHOD(Shell, "a language model is tuned and translates and chats and is exported from the command") {
  tiny_generator(scratch, "llama");
  scratch.write("pairs.jsonl", R"({"source": "a", "target": "b\nc\\"})");
  REQUIRE(run("reel train --init-from llama --train pairs.jsonl --out tuned --steps 80 --lr 0.05").status == 0);
  CHECK_THAT(run("echo a | reel translate --model tuned >targets; echo a | reel translate --model tuned --targets "
                 "targets --json")
                 .out,
             Says(R"("text":"b\nc\\")"));
  CHECK(run("echo a | reel translate --model tuned").out == "b\\nc\\\\\n");
  CHECK_THAT(run("echo a | reel translate --model tuned --json").out, Says(R"("text":"b\nc\\")"));
  CHECK(run("echo a | reel translate --model tuned --target-prefix z --max-length 1").out == "z\n");
  CHECK(run("printf '\\na\\n' | reel chat --model tuned").out == "b\nc\\\n");

  REQUIRE(run("reel export --model tuned --out exported").status == 0);
  CHECK(run("echo a | reel chat --model exported").out == "b\nc\\\n");
  CHECK_THAT(complaint("reel export --model tuned --out exported"), Says("not empty", "--overwrite"));
  CHECK_THAT(complaint("reel export --model tuned --out tuned/ --overwrite"), Says("another folder"));
  CHECK_THAT(complaint("reel export --model llama --out tuned --overwrite --as reel"), Says("holds a run"));
  const Outcome again =
      run("touch exported/{model-old.safetensors,model-00001-of-00002.safetensors,vocab.txt}; reel export --model "
          "llama --out exported --overwrite; ls exported");
  CHECK_THAT(again.out, Says("model-old") && !Says("00001") && !Says("vocab.txt"));
  const std::string weights = read_file(scratch / "llama/model.safetensors");
  CHECK_THAT(
      complaint(
          "ln -sf ../llama/model.safetensors exported; reel export --model tuned --out exported --overwrite --as reel"),
      Says("is a link"));
  REQUIRE(run("reel export --model tuned --out exported --overwrite").status == 0);
  CHECK(read_file(scratch / "llama/model.safetensors") == weights);
  REQUIRE(run("reel export --model tuned --out alone --as reel").status == 0);
  CHECK(run("ls alone").out == "config.json\nmodel.safetensors\nsource.tokenizer\ntarget.tokenizer\n");
}

TEST_CASE_METHOD(Shell, "chat says when it drops turns and a turn that is too long fails alone") {
  const auto translator = seq2seq::Translator::load(tiny_generator(scratch, "qwen2"));
  const std::string chat = " | reel chat --model qwen2 --system be --max-length 3 --precision f32";
  CHECK_THAT(run("yes hello | head -n 8" + chat).err, Says("dropped the oldest"));

  const Outcome outcome = run(fmt::format("printf '{}\\nhi\\\\\\nyou\\n'", std::string(100, 'a')) + chat);
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, Says("line 1 failed", "context holds 96"));
  CHECK(outcome.out == seq2seq::Chat(translator, {.system = "be", .max_length = 3}).reply("hi\nyou").text + '\n');
}

TEST_CASE_METHOD(Shell, "a model of Reel's own neither chats nor goes to transformers") {
  train();
  CHECK_THAT(complaint("reel chat --model model"), Says("no chat template"));
  CHECK_THAT(complaint("reel export --model model --out exported"), Says("transformers has no class", "recurrent"));
}

TEST_CASE_METHOD(Shell, "any setting of a model can be given by name") {
  train("--steps 1 --set bidirectional=false decoder=plain");
  CHECK_THAT(read_file(scratch / "model/config.json"), Says(R"("bidirectional": false)", R"("decoder": "plain")"));
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out other --set heads=2"), Says("no setting \"heads\""));
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out other --set layers=2.5"), Says("layers", "2.5"));
}
