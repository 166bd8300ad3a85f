// Reel's side of the parity suite.
//
// - `reel-parity PRESET f32|f64 STEPS FOLDER` reads weights and a batch. It writes the first loss and gradients, and
//   the last weights.
// - `reel-parity WORKLOAD FOLDER` writes a workload's weights and inputs, and its tenth result without dropout.
// - `reel-parity ops|layers|optimizers|onnx|npy|pretrained|tokenizer FOLDER`: see driver.h.
#include "driver.h"

#include <reel/models/seq2seq/translator.h>
#include <reel/reel.h>

#include "workloads.h"

using namespace reel;

namespace {

optim::Sequences with_lengths(const Tensor& ids) { return {ids, sum(ids != 0, 1)}; }

void run(const std::string& preset, DType dtype, int steps, const std::string& folder) {
  const NamedTensors batch = load_tensors(folder + "/batch.safetensors");
  const auto hidden = batch.at("hidden").item<int64_t>();
  const auto vocab = batch.at("vocab").item<int64_t>();
  ParameterStore params({.dtype = dtype});
  const auto model = [&]() -> std::unique_ptr<seq2seq::Model> {
    if (preset == "transformer") {
      return std::make_unique<seq2seq::Transformer>(params.root(),
                                                    seq2seq::TransformerConfig{.source_vocab = vocab,
                                                                               .target_vocab = vocab,
                                                                               .hidden = hidden,
                                                                               .layers = 2,
                                                                               .positions = seq2seq::Positions::learned,
                                                                               .max_positions = 256});
    }
    seq2seq::RecurrentConfig config = preset == "dot" ? seq2seq::dot_preset(hidden) : seq2seq::luong_preset(hidden);
    config.source_vocab = config.target_vocab = vocab;
    return std::make_unique<seq2seq::Recurrent>(params.root(), config);
  }();
  load(params, folder + "/weights.safetensors");

  optim::Adam adam(params, {.lr = 1e-3, .max_grad_norm = 1});
  const Evaluation evaluation;  // the two sides would draw other dropout masks
  NamedTensors first;
  for (int step = 0; step < steps; ++step) {
    Tape tape;
    const Tensor loss = model->loss(with_lengths(batch.at("source")), with_lengths(batch.at("target")), 0.1);
    const Gradients gradients = tape.backward(loss);
    first.emplace("loss", loss);
    for (const Parameter& p : params.parameters()) first.emplace(p.name, gradients[p.value]);
    adam.step(gradients);
  }
  save_tensors(first, folder + "/first_step.safetensors");
  save(params, folder + "/stepped.safetensors");
}

void run_workload(const std::string& name, const std::string& folder) {
  for (const bench::Workload& workload : bench::workloads()) {
    if (workload.name != name) continue;
    bench::Work work = workload.prepare({.dropout = false});
    save(*work.params, folder + "/weights.safetensors");
    for (int i = 0; i < 10; ++i) work.inputs["result"] = work.repetition();
    save_tensors(work.inputs, folder + "/work.safetensors");
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::map<std::string, void (*)(const std::string&)> suites{{"ops", write_ops},
                                                                   {"layers", write_layers},
                                                                   {"optimizers", write_optimizers},
                                                                   {"onnx", run_onnx_nodes},
                                                                   {"pretrained", run_pretrained},
                                                                   {"tokenizer", run_tokenizer},
                                                                   {"npy", rewrite_npy_files},
                                                                   {"lora", run_lora}};
  if (words.size() == 2 && suites.contains(words[0])) {
    suites.at(words[0])(words[1]);
  } else if (words.size() == 2) {
    run_workload(words[0], words[1]);
  } else {
    if (words.size() != 4) {
      throw Error("usage: reel-parity dot|luong|transformer f32|f64 STEPS FOLDER, or SUITE|WORKLOAD FOLDER");
    }
    run(words[0], words[1] == "f64" ? DType::f64 : DType::f32, std::stoi(words[2]), words[3]);
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
