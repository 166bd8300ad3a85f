// The expected outputs are those of transformers 5.27 on the same folders.
#include <reel/models/search/sampling.h>
#include <reel/models/seq2seq/training.h>

#include "tiny_folders.h"
#include "tiny_generators.h"

namespace {

namespace fs = std::filesystem;
using seq2seq::Translator;

struct Expected {
  std::string kind;
  std::vector<double> log_probs;  ///< of `pairs`
  Strings outputs;                ///< for their sources, under the folder's settings, of at most 8 tokens
  Strings beams;                  ///< the same with a beam of 3, a repetition penalty of 1.3 and no pair twice
};

const std::vector<text::Pair> pairs{{"a cat", "sat"}, {"the café is open", "not today"}, {"x", "é"}};
const Strings sources{"a cat", "the café is open", "x"};

std::vector<Expected> all_expected() {
  return {
      {"llama",
       {-15.33671, -48.62544, -11.30375},
       {"����", "d�kkkhh", "\n\n\n\n\n���"},
       {"�\nbj\n\n", "d�kj", "yvdevv��"}},
      {"llama3",
       {-16.53658, -49.90326, -15.37496},
       {"mmmmmmmm", "smm�mmmm", "ssssssss"},
       {"mmqcsm�m", "smmllctm", "sshm�qcs"}},
      {"qwen2",
       {-15.66748, -49.83142, -15.0097},
       {"msssssss", "rmuccccc", "ssssssss"},
       {"�qccomms", "rmuccimq", "sshms\\qc"}},
      {"qwen3",
       {-15.89134, -46.65527, -14.45844},
       {"mssmsmms", "ucsmmmmm", "sssmsmms"},
       {"�mlqzcco", "nzxgs�mm", "shzssqcc"}},
      {"gpt2",
       {-23.52746, -52.6027, -17.59554},
       {"ttiqwadh", " xxww  x", " aaaatt"},
       {"qqhw  xx", " xxwzaay", " aattiq"}},
      {"bart", {-15.35306, -45.39062, -13.01615}, {"�a�é�", "aattst", "��tts�"}, {"�ats��", "attsé", "�staé"}},
      {"marian", {-11.71595, -49.29477, -15.98862}, {"�tttttt", "xxxxxxx", ""}, {"�ttstat", "xxwx�da", "cnnkr"}},
      {"gated-t5", {-14.08202, -42.92454, -12.89117}, {}, {}},
  };
}

Strings texts_of(const std::vector<seq2seq::Translation>& translations) {
  Strings texts;
  for (const seq2seq::Translation& translation : translations) texts.push_back(translation.text);
  return texts;
}

Tensor log_probs_of(const Translator& translator) {
  std::vector<double> values;
  for (const seq2seq::Translation& scored : translator.score(pairs)) values.push_back(scored.log_prob);
  return tensor(values);
}

}  // namespace

TEST_CASE("every family scores and generates as transformers does in a batch or alone") {
  const Scratch scratch;
  for (const Expected& expected : all_expected()) {
    INFO(expected.kind);
    const auto translator = Translator::load(tiny_generator(scratch, expected.kind));
    CHECK_THAT(log_probs_of(translator), Near(tensor(expected.log_probs), 1e-5));
    if (expected.kind == "gated-t5") continue;  // it has Reel's own search
    for (int64_t batch : {1, 3}) {
      CHECK(texts_of(translator.translate(sources, {.batch = batch, .max_length = 8})) == expected.outputs);
      const search::Options wider{.beam = 3, .no_repeat_ngram = 2, .repetition_penalty = 1.3};
      CHECK(texts_of(translator.translate(sources, {.search = wider, .batch = batch, .max_length = 8})) ==
            expected.beams);
    }
  }
}

TEST_CASE("every family passes gradcheck and its loss is what search scores") {
  const Scratch scratch;
  const optim::Sequences source = optim::pad_sequences({{4, 5, 3}, {5, 4, 4, 9, 3}, {3}});
  const std::vector<Ids> targets{{2, 5, 4, 4, 1}, {2, 1}, {2, 4, 1}};
  for (const Expected& expected : all_expected()) {
    INFO(expected.kind);
    auto translator = Translator::load(tiny_generator(scratch, expected.kind));
    const auto loss = [&] { return translator.loss(source, optim::pad_sequences(targets)); };

    const search::Request request{std::vector<search::Sentence>(3), 2, 1};
    double log_prob = 0;
    for (const auto& path : search::force(translator.model()->start(source), request, {{5, 4, 4}, {}, {4}})) {
      log_prob += path.log_prob;
    }
    CHECK_THAT(loss(), Near({-log_prob / 7}, 1e-5));

    Generator generator(1);
    const Training training(generator);
    CHECK_THAT(gradcheck(loss, translator.params()), Passes());
  }
}

TEST_CASE("every family learns and is saved and exported whole") {
  const Scratch scratch;
  const std::vector<text::Pair> lessons{{"a", "bb"}, {"b", "c é"}};
  for (const Expected& expected : all_expected()) {
    INFO(expected.kind);
    const std::string run = scratch / expected.kind + "-run";
    const std::string exported = scratch / expected.kind + "-exported";
    seq2seq::TrainOptions options{.init_from = tiny_generator(scratch, expected.kind), .dropout = 0, .lr = 0.02};
    options.label_smoothing = 0;
    options.folder = run;
    options.fit.steps = 200;
    const Translator tuned = seq2seq::Trainer(options).train(lessons).translator;
    CHECK(texts_of(tuned.translate({"a", "b"}, {.search = {.no_repeat_ngram = 0}})) == Strings{"bb", "c é"});

    Translator::load(run).export_to_transformers(exported);
    CHECK_THAT(log_probs_of(Translator::load(run)), Near(log_probs_of(tuned), 0));
    CHECK_THAT(log_probs_of(Translator::load(exported)), Near(log_probs_of(tuned), 0));
    CHECK(TensorFiles({exported + "/model.safetensors"}).names() ==
          TensorFiles({options.init_from + "/model.safetensors"}).names());
    CHECK_THAT(read_file(exported + "/config.json") + read_file(exported + "/generation_config.json"),
               !Says("min_length"));
    CHECK_THROWS_WITH(tuned.export_to_transformers(exported), Says("not empty", "--overwrite"));
    CHECK_THROWS_WITH(tuned.export_to_transformers(run, true), Says("Reel's own"));
  }
}

TEST_CASE("a language model learns the line breaks of its targets") {
  const Scratch scratch;
  seq2seq::TrainOptions options{.init_from = tiny_generator(scratch, "llama"), .lr = 0.02, .fit = {.steps = 200}};
  const text::Corpus corpus = text::read_table(scratch.write(
      "a.jsonl", "{\"source\": \"a\\nb\", \"target\": \"b\\r\\nc\"}\n{\"source\": \"a b\", \"target\": \"q\"}"));
  CHECK(corpus[0].target == "b c");
  options.metric = "wer";
  const seq2seq::Trained trained = seq2seq::Trainer(options).train(corpus, corpus);
  CHECK(texts_of(trained.translator.translate({"a\nb", "a b"})) == Strings{"b\nc", "q"});
  CHECK(trained.report.metric == 0);
}

TEST_CASE("a token that the model has no embedding for is named") {
  const Scratch scratch;
  const std::string folder = tiny_generator(scratch, "bart");
  edit_file(folder + "/tokenizer_config.json", "{", R"({"additional_special_tokens": ["<a>", "<b>", "<c>"],)");
  CHECK_THAT(Translator::load(folder).translate({"x <c>"})[0].error, Says("no embedding", "<c>"));
  CHECK_THROWS_WITH(seq2seq::Trainer({.init_from = folder}).train({{"x", "y"}, {"z", "<c>"}}), Says("<c>", "'z'"));
}

TEST_CASE("a T5 may have its table under any of its names") {
  const Scratch scratch;
  const std::string folder = tiny_generator(scratch, "gated-t5");
  const Tensor expected = log_probs_of(Translator::load(folder));
  NamedTensors weights;
  for (const auto& [name, x] : load_tensors(folder + "/model.safetensors")) {
    weights[name == "shared.weight" ? "transformer.decoder.embed_tokens.weight" : name] = x;
  }
  save_tensors(weights, folder + "/model.safetensors");
  CHECK_THAT(log_probs_of(Translator::load(folder)), Near(expected, 0));
}

TEST_CASE("a T5 of format version 1 exports under T5's own names") {
  const Scratch scratch;
  const auto stored = Translator::load(REEL_SOURCE "/tests/formats/1/t5");
  stored.export_to_transformers(scratch / "exported");
  const auto exported = Translator::load(scratch / "exported");
  CHECK(exported.score({{"b 1,", "a bb"}}, {.prefix = "1,"})[0].log_prob ==
        Approx(stored.score({{"b 1,", "a bb"}})[0].log_prob).epsilon(1e-5));
  CHECK(TensorFiles({scratch / "exported/model.safetensors"}).names() ==
        TensorFiles({tiny_folder(scratch, "t5") + "/model.safetensors"}).names());
  CHECK_THROWS_WITH(Translator::load(REEL_SOURCE "/tests/formats/1/transformer").export_to_transformers(scratch / "no"),
                    Says("transformers has no class", "transformer model"));
  CHECK_FALSE(fs::exists(scratch / "no"));
}

TEST_CASE("a checkpoint may be in shards and lack its prefix and hold masks") {
  const Scratch scratch;
  const std::string folder = tiny_generator(scratch, "gpt2");
  const Tensor expected = log_probs_of(Translator::load(folder));
  std::array<NamedTensors, 2> shards{{{{"h.0.attn.bias", ones({1, 1, 4, 4})}}}};
  for (const auto& [name, x] : load_tensors(folder + "/model.safetensors")) {
    shards.at(name.size() % 2)[name.substr(name.find('.') + 1)] = x;
  }
  fs::remove(folder + "/model.safetensors");
  save_tensors(shards[0], folder + "/0.safetensors");
  write_file(folder + "/model.safetensors.index.json",
             R"({"weight_map": {"a": "0.safetensors", "b": "1.safetensors"}})");
  CHECK_THROWS_WITH(Translator::load(folder), Says("no 1.safetensors"));
  save_tensors(shards[1], folder + "/1.safetensors");
  CHECK_THAT(log_probs_of(Translator::load(folder)), Near(expected, 0));
}

TEST_CASE("generation settings are the defaults and the options replace them") {
  const Scratch scratch;
  const std::string folder = tiny_generator(scratch, "gpt2");
  const std::string greedy = Translator::load(folder).translate({"a cat"}, {.max_length = 6})[0].text;
  write_file(folder + "/generation_config.json", R"({"do_sample": true, "temperature": 5.0, "max_new_tokens": 6,
      "min_new_tokens": 6, "typical_p": 1.0})");
  const auto translator = Translator::load(folder);
  const seq2seq::Translation drawn = translator.translate({"a cat"})[0];
  CHECK(drawn.length == 6);
  CHECK(drawn.text != translator.translate({"a cat"}, {.seed = 2})[0].text);
  CHECK(translator.translate({"a cat"}, {.search = {.beam = 1}, .min_length = 0})[0].text == greedy);
  CHECK(translator.translate({"a cat"}, {.sample = false, .min_length = 0})[0].text == greedy);
  CHECK(translator.translate({"a cat"}, {.max_length = 2})[0].length == 2);
}

TEST_CASE("a target prefix starts the output of every family") {
  const Scratch scratch;
  for (const Expected& expected : all_expected()) {
    const auto translator = Translator::load(tiny_generator(scratch, expected.kind));
    const std::string text = translator.translate({"a cat"}, {.max_length = 12, .target_prefix = "qq z"})[0].text;
    CHECK(text.starts_with(expected.kind == "gpt2" ? " qq z" : "qq z"));
  }
}

TEST_CASE("a model's limits are its own") {
  const Scratch scratch;
  const auto gpt2 = Translator::load(tiny_generator(scratch, "gpt2"));
  const auto found = gpt2.translate({std::string(39, 'a'), std::string(40, 'a'), " "}, {.min_length = 5});
  CHECK((found[0].length == 1 && found[0].cut));
  CHECK_THAT(found[1].error, Says("39 tokens"));
  CHECK((found[2].text.empty() && found[2].error.empty()));

  const std::string folder = tiny_generator(scratch, "llama");
  edit_file(folder + "/config.json", ": 96", ": 2000");
  const seq2seq::TranslateOptions long_output{.max_length = 600, .min_length = 600};
  CHECK(Translator::load(folder).translate({std::string(700, 'a')}, long_output)[0].length == 600);
}

TEST_CASE("what a family lacks is refused by name") {
  const Scratch scratch;
  const std::string folder = tiny_generator(scratch, "qwen2");
  const auto refuses = [&](const Says& message) { CHECK_THROWS_WITH(Translator::load(folder), message); };
  const auto add = [&](const std::string& setting) { edit_file(folder + "/config.json", "{", "{" + setting + ","); };
  SECTION("a family") {
    edit_file(folder + "/config.json", "qwen2", "mamba");
    refuses(Says("'mamba'", "llama, qwen2"));
  }
  SECTION("a scaling") {
    add(R"("rope_scaling": {"type": "yarn", "factor": 4})");
    refuses(Says("'yarn'"));
  }
  SECTION("a window") {
    add(R"("use_sliding_window": true)");
    refuses(Says("use_sliding_window"));
  }
  SECTION("a generation setting") {
    write_file(folder + "/generation_config.json", R"({"min_p": 0.1})");
    refuses(Says("min_p"));
  }
  SECTION("one in the configuration") {
    add(R"("penalty_alpha": 0.6)");
    refuses(Says("penalty_alpha"));
  }
  SECTION("sampling with a beam, unless one of the two is chosen") {
    write_file(folder + "/generation_config.json", R"({"do_sample": true, "num_beams": 2, "max_new_tokens": 2})");
    CHECK_THROWS_WITH(Translator::load(folder).translate({"a"}), Says("do_sample with num_beams"));
    CHECK(Translator::load(folder).translate({"a"}, {.search = {.beam = 1}})[0].length == 2);
  }
  SECTION("a template") {
    write_file(folder + "/chat_template.jinja", "{% macro m() %}{% endmacro %}");
    refuses(Says("macro"));
  }
  SECTION("sizes that the weights cannot have") {
    edit_file(folder + "/config.json", R"("num_hidden_layers": 2)", R"("num_hidden_layers": 2000000000)");
    refuses(Says("too few"));
  }
  SECTION("a setting of another type") {
    edit_file(folder + "/config.json", R"("hidden_size": 8)", R"("hidden_size": "8")");
    refuses(Says("hidden_size"));
  }
  SECTION("a link to nothing") {
    const std::string name = GENERATE("config.json", "generation_config.json", "model.safetensors");
    fs::remove(folder + '/' + name);
    fs::create_symlink("../blobs/gone", folder + '/' + name);
    refuses(Says(name, "link to ../blobs/gone"));
  }
  SECTION("a pickle") {
    add(R"("architectures": ["Qwen2ForCausalLM"])");
    fs::rename(folder + "/model.safetensors", folder + "/pytorch_model.bin");
    refuses(Says("python -c", "transformers.Qwen2ForCausalLM.from_pretrained", folder));
  }
  SECTION("a name on the hub") {
    CHECK_THROWS_WITH(Translator::load("Qwen/Qwen3-0.6B"), Says("hf download Qwen/Qwen3-0.6B --local-dir Qwen3-0.6B"));
  }
}
