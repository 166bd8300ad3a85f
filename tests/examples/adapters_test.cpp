// The command on encoded weights and on adapters.
#include <reel/models/seq2seq/translator.h>

#include "shell.h"
#include "tiny_generators.h"

namespace {

struct WithBase : Shell {
  explicit WithBase(const std::string& kind = "llama-wide") {
    std::filesystem::rename(tiny_generator(scratch, kind), scratch / "base");
  }

  void succeed(const std::string& script) const {
    const Outcome outcome = run(script);
    INFO(script << " printed " << outcome.err);
    REQUIRE(outcome.status == 0);
  }

  /// The log-probability that a model gives the pairs that it is trained on.
  double log_prob(const std::string& model) const {
    const auto translator = seq2seq::Translator::load(scratch / model);
    double total = 0;
    for (const auto& scored : translator.score({{"one", "eins"}, {"two", "zwei"}})) total += scored.log_prob;
    return total;
  }

  const std::string tune = "reel train --init-from base --train a.src a.tgt --lora 2 --lr 0.02 --threads 1 ";
};

}  // namespace

TEST_CASE("a model that is exported in a precision answers as its source does in that precision") {
  const WithBase shell(GENERATE("llama-wide", "gpt2-wide"));
  for (const std::string precision : {"bf16", "int4"}) {
    shell.succeed("reel export --model base --as reel --overwrite --out small --precision " + precision);
    const std::string translate = "reel translate --scores --max-length 6 <a.src --model ";
    const std::string outputs = shell.run(translate + "small").out;
    CHECK(outputs == shell.run(fmt::format("{}base --precision {}", translate, precision)).out);
    CHECK(outputs != shell.run(translate + "base --precision f32").out);
  }
  CHECK(shell.log_prob("small") == Approx(shell.log_prob("base")).epsilon(0.05));
  shell.succeed(
      "reel export --model small --out back && reel train --init-from small --train a.src a.tgt --steps 1 --out tuned");
  CHECK_THAT(shell.complaint("reel export --model base --out other --precision int8"), Says("--as reel"));
}

TEST_CASE("adapters learn and are stored alone and each export gives the same model") {
  const WithBase shell(GENERATE("llama-wide", "gpt2-wide", "gated-t5", "bart"));
  const std::string base = read_file(shell.scratch / "base/model.safetensors");
  shell.succeed(shell.tune + "--steps 30 --precision f32 --checkpoint-layers --out tuned");
  CHECK(read_file(shell.scratch / "base/model.safetensors") == base);
  for (const auto& [name, x] : load_tensors(shell.scratch / "tuned/model.safetensors")) {
    CHECK_THAT(name, Says(".lora_") && !Says("lm_head"));
  }
  const double tuned = shell.log_prob("tuned");
  CHECK(tuned > shell.log_prob("base") + 1);
  for (const std::string form : {"transformers", "reel", "peft"}) {
    shell.succeed(fmt::format("reel export --model tuned --as {0} --out {0}", form));
  }
  CHECK(shell.log_prob("transformers") == Approx(tuned).epsilon(1e-4));
  CHECK(shell.log_prob("reel") == Approx(tuned).epsilon(1e-4));
  const std::string scores = "reel translate --precision f32 --targets a.tgt <a.src --model ";
  CHECK(shell.run(scores + "peft").out == shell.run(scores + "tuned").out);
}

TEST_CASE_METHOD(WithBase,
                 "a run of adapters over int4 resumes bit for bit with checkpoints of its layers or without") {
  const std::string command = tune + "--dropout 0.1 --steps 8 --save-every 1 ";
  succeed(command + "--precision int4 --out whole");
  succeed(command + "--precision int4 --out parts --minutes 1e-9");
  CHECK_THAT(complaint(command + "--precision bf16 --out parts --resume"), Says("precision = int4"));
  succeed(command + "--out parts --resume --checkpoint-layers");
  CHECK(read_file(scratch / "parts/model.safetensors") == read_file(scratch / "whole/model.safetensors"));
  CHECK_THAT(complaint(command + "--out parts --resume --lora-alpha 1"), Says("lora_alpha"));
  CHECK_THAT(complaint("reel train --init-from base --train a.src a.tgt --out parts --resume"),
             Says("began with --lora"));
}

TEST_CASE_METHOD(WithBase, "adapters notice a base that has moved or changed") {
  succeed(tune + "--steps 2 --out tuned");
  const std::string translate = "reel translate --max-length 4 <a.src --model ";
  succeed("mkdir both && mv base tuned both && " + translate + "both/tuned && mv both/tuned . && mv both/base moved");
  CHECK_THAT(complaint(translate + "tuned"), Says("only adapters", "--base"));
  succeed(translate + "tuned --base moved");
  succeed("reel export --model tuned --base moved --out base");
  CHECK_THAT(complaint(translate + "tuned"), Says("other weights"));
  CHECK_THAT(complaint(tune + "--steps 3 --out tuned --resume"), Says("other weights"));
  CHECK_THAT(complaint(translate + "moved --base base"), Says("takes no base"));
}

TEST_CASE_METHOD(WithBase, "the flags of adapters and PEFT's variants are checked") {
  CHECK_THAT(complaint("reel train --train a.src a.tgt --out tuned --lora 2"), Says("--init-from"));
  CHECK_THAT(complaint(tune + "--out tuned --lora-targets q_proj,x_proj"), Says("'x_proj'"));
  CHECK_THAT(complaint("reel export --model base --as peft --out peft"), Says("no adapters"));
  succeed(tune +
          "--steps 1 --out tuned --lora-targets q_proj,v_proj && reel export --model tuned --as peft --out peft");
  CHECK(load_tensors(scratch / "peft/adapter_model.safetensors").size() == 4);
  CHECK_THAT(complaint("reel train --init-from tuned --lora 2 --train a.src a.tgt --out again"), Says("export"));
  CHECK_THAT(complaint("reel export --model tuned --as reel --out base --overwrite"), Says("base"));
  CHECK_THAT(complaint("reel train --init-from tuned --train a.src a.tgt --out base --overwrite"), Says("is the base"));
  CHECK_THAT(complaint("reel export --model tuned --out peft --overwrite"), Says("holds adapters"));
  edit_file(scratch / "peft/adapter_config.json", "{", R"({"use_dora": true,)");
  CHECK_THAT(complaint("reel translate --model peft <a.src"), Says("use_dora"));
}
