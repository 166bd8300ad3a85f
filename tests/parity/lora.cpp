#include <reel/models/seq2seq/translator.h>
#include <reel/reel.h>

#include "driver.h"

using namespace reel;

void run_lora(const std::string& folder) {
  constexpr int steps = 10;
  const auto translator = seq2seq::Translator::load(folder + "/start", {.encoding = Precision::f32});
  const NamedTensors batch = load_tensors(folder + "/batch.safetensors");
  const auto whole = [](const Tensor& ids) {
    return optim::Sequences{ids, full({ids.size(0)}, ids.size(1), DType::i64)};
  };
  const optim::Sequences source = whole(batch.at("source"));
  const optim::Sequences target = whole(batch.at("target"));
  const auto logits = [&] { return translator.model<seq2seq::CachedModel>()->logits(source, target.ids); };

  NamedTensors results{{"first logits", logits()}};
  optim::AdamW adam(translator.lora()->params(), {.lr = 1e-4});
  std::vector<float> losses;
  for (int step = 0; step < steps; ++step) {
    const Evaluation without_dropout;
    Tape tape;
    const Tensor loss = translator.loss(source, target);
    losses.push_back(loss.item<float>());
    adam.step(tape.backward(loss));
  }
  results["losses"] = tensor(losses);
  results["last logits"] = logits();
  save_tensors(results, folder + "/results.safetensors");
  translator.export_to_peft(folder + "/trained");
}
