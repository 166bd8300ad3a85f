// What a release has stored must open in every later one. tests/formats/README.md tells what the files are.
#include <reel/core/internal/safetensors_format.h>
#include <reel/models/seq2seq/translator.h>

#include <sstream>

#include "shell.h"

namespace {

struct Stored : Shell {
  explicit Stored(int version = 1) {
    std::filesystem::copy(fmt::format("{}/tests/formats/{}", REEL_SOURCE, version), scratch / "",
                          std::filesystem::copy_options::recursive);
  }

  /// Each line of the record has a score, a tab and a text. Scores move a little with the instruction set.
  void check_outputs(const std::string& flags, const std::string& record) const {
    const Outcome outcome = run("reel translate --scores --precision f32 <inputs --model " + flags);
    INFO(outcome.err);
    std::istringstream found(outcome.out), recorded(read_file(scratch / record));
    int lines = 0;
    for (double score = 0, recorded_score = 0; recorded >> recorded_score; ++lines) {
      std::string text, recorded_text;
      REQUIRE(std::getline(found >> score, text));
      std::getline(recorded, recorded_text);
      CHECK(text == recorded_text);
      CHECK(score == Approx(recorded_score).margin(3e-4));
    }
    CHECK(lines == 4);
  }

  void replace(const std::string& name, const std::string& old, const std::string& with) const {
    std::string bytes = read_file(scratch / name);
    scratch.write(name, bytes.replace(bytes.find(old), old.size(), with));
  }

  const std::string resume =
      "reel train --config run.toml --train pairs.tsv --out run --resume --precision f32 --steps 630";
};

}  // namespace

TEST_CASE_METHOD(Stored, "models of format version 1 give their recorded outputs") {
  for (const std::string model : {"run", "transformer", "t5"}) check_outputs(model, model + ".outputs");
}

TEST_CASE_METHOD(Stored, "a checkpoint of format version 1 goes on to its recorded outputs") {
  const std::string log = read_file(scratch / "run/log.jsonl");
  CHECK_THAT(run(resume).err, Says("resuming from step 600", "step 630"));
  check_outputs("run --last", "resumed.outputs");
  CHECK(read_file(scratch / "run/log.jsonl").starts_with(log + R"({"kind":"train")"));
}

TEST_CASE_METHOD(Stored, "a run of format version 1 goes on under the defaults that it began with") {
  const std::string events = read_file(scratch / "run/events.out.tfevents.reel");
  REQUIRE(run(resume).status == 0);
  CHECK(read_file(scratch / "run/events.out.tfevents.reel") == events);
  CHECK_THAT(read_file(scratch / "run/config.json"), Says(R"("fold_spaces": false)"));
  // It read every row as a pair, and so a header is one more.
  CHECK_THAT(run("sed -i '1i source\\ttarget' pairs.tsv; " + resume).err,
             Says("the first pair is 'source' to 'target'"));
}

TEST_CASE("a run of format version 2 gives its recorded outputs and goes on to them") {
  const Stored stored(2);
  stored.check_outputs("run", "run.outputs");
  CHECK_THAT(stored.run(stored.resume).err, Says("resuming from step 600", "step 630"));
  stored.check_outputs("run --last", "resumed.outputs");
}

TEST_CASE("stored runs go on under their own optimizers") {
  // The first records no weight decay, and so has none, though a new Transformer has.
  const auto [folder, flags] =
      GENERATE(table<std::string, std::string>({{"undecayed", ""}, {"muon", "--optimizer muon"}}));
  const Stored stored(2);
  const Outcome outcome = stored.run(fmt::format(
      "reel train --train pairs.tsv --src-tokens char --tgt-tokens word --arch transformer --hidden 8 --heads 2 "
      "--layers 1 --feed-forward 8 --batch 8 --lr 0.02 --dev-size 0 --precision f32 --steps 25 --resume --out {} {}",
      folder, flags));
  CHECK_THAT(outcome.err, Says("resuming from step 20", "step 25"));
  stored.check_outputs(folder + " --last --max-length 8", folder + ".outputs");
}

TEST_CASE("a fine-tuned language model of format version 2 gives its recorded outputs") {
  Stored(2).check_outputs("llama --max-length 8", "llama.outputs");
}

TEST_CASE("encoded weights and adapters of format version 3 give their recorded outputs") {
  const Stored stored(3);
  stored.check_outputs("int8 --max-length 8", "int8.outputs");
  stored.check_outputs("adapters --max-length 8", "adapters.outputs");
  CHECK(stored.run("reel translate --model adapters --last <inputs").status == 0);

  const NamedTensors weights = load_tensors(stored.scratch / "int4.safetensors");
  const Tensor i = cast(arange(int64_t{256} * 512), DType::f64);
  const Tensor original = reshape(sin(i * i), {256, 512});
  const Tensor error = cast(weights.at("weight"), DType::f64) - original;
  CHECK((norm(error) / norm(original)).item<double>() == Approx(0.08).margin(0.005));  // see encoding_test.cpp
}

TEST_CASE_METHOD(Stored, "a setting that a folder lacks has its default") {
  replace("transformer/config.json", R"("rms_norm": false,)", "");
  replace("transformer/config.json", R"("reverse_source": false,)", "");
  check_outputs("transformer", "transformer.outputs");
}

TEST_CASE_METHOD(Shell, "a folder that does not say whether it splits goes by its vocabularies") {
  const auto outcome_of = [&](const std::string& targets, const std::string& flags) {
    scratch.write("a.src", "Dogs bark.\nCats sleep.\n");
    scratch.write("a.tgt", targets);
    train("--steps 1 --overwrite " + flags);
    const Outcome outcome = run(R"(sed -i -E 's/("split_sentences": )[a-z]*/\1null/' model/config.json
        echo 'Dogs bark. Cats sleep.' | reel translate --model model --json --max-length 1)");
    return outcome.out;
  };
  const std::string words = "--src-tokens word --tgt-tokens word";
  CHECK_THAT(outcome_of("Hunde bellen.\nKatzen schlafen.\n", words), Says(R"("sentences")"));
  CHECK_THAT(outcome_of("Cats sleep.\nDogs bark too.\n", words), Says(R"("text")") && !Says(R"("sentences")"));
  CHECK_THAT(outcome_of("D AO G Z\nK AE T S\n", words), Says(R"("text")") && !Says(R"("sentences")"));
  CHECK_THAT(outcome_of("Hunde bellen.\nKatzen schlafen.\n", "--src-tokens char --tgt-tokens char"),
             Says(R"("error")", "--split-sentences"));
}

TEST_CASE_METHOD(Stored, "files of a later version are refused") {
  const std::string translate = "reel translate --model run";
  SECTION("a folder, whatever else it holds") {
    replace("run/config.json", R"("version": 1)", R"("version": 4)");
    CHECK_THAT(complaint("rm run/*.tokenizer; " + translate), Says("format version 4", "up to version 3"));
  }
  SECTION("a setting that this version does not know") {
    const std::string key = GENERATE("prefix", "hidden", "crc32");
    replace("run/config.json", '"' + key, "\"novelty\": 1, \"" + key);
    CHECK_THAT(complaint(translate), Says("novelty", "a later one"));
  }
  SECTION("weights") {
    replace("run/model.safetensors", R"("reel.version":"1")", R"("reel.version":"3")");
    CHECK_THAT(complaint(translate), Says("model.safetensors", "version is '3'"));
  }
  SECTION("a tokenizer") {
    replace("run/source.tokenizer", R"("version":1)", R"("version":3)");
    CHECK_THROWS_WITH(text::load_tokenizer(read_file(scratch / "run/source.tokenizer")), Says("format version 3"));
  }
  SECTION("a checkpoint") {
    scratch.write("run/checkpoint.safetensors", safetensors::encode({}, {{"reel.checkpoint", R"({"version": 3})"}}));
    CHECK_THAT(run("rm run/config.json; " + resume).err, Says("checkpoint.safetensors", "format version 3"));
  }
}
