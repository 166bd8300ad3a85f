#include "language_model.h"

#include <reel/core/file.h>
#include <reel/reel.h>

#include <chrono>
#include <cmath>

namespace bench {
namespace {

using namespace reel;
using seq2seq::LanguageModel;
using seq2seq::Translator;

constexpr int64_t prompt_tokens = 512;
constexpr int64_t new_tokens = 128;
constexpr int64_t long_context = 2048;

std::shared_ptr<Translator> open_language_model(const std::string& folder, Precision precision) {
  auto translator = std::make_shared<Translator>(Translator::load(folder, {.encoding = precision}));
  if (!translator->model<LanguageModel>()) throw Error("{} holds no decoder-only model", folder);
  return translator;
}

Tensor random_ids(const Translator& translator, const Shape& shape) {
  Generator generator;
  return randint(0, translator.model()->limits().vocab, shape, generator);
}

/// The tokens go into the cache, and the last gets its logits.
Work prompt(const std::shared_ptr<Translator>& translator) {
  const auto repetition = [translator, ids = random_ids(*translator, {1, prompt_tokens})] {
    const LanguageModel& model = *translator->model<LanguageModel>();
    nn::TransformerCache cache;
    return model.head()(select(model.decode(ids, cache, nullptr), 1, -1));
  };
  return {repetition, prompt_tokens, "tokens/s"};
}

/// Greedy tokens, after a context that is in the cache already.
Work generate(const std::shared_ptr<Translator>& translator, int64_t context) {
  const Tensor ids = random_ids(*translator, {1, context + 1});
  const auto cache = std::make_shared<nn::TransformerCache>(
      translator->model<LanguageModel>()->encode({ids, tensor<int64_t>({context})}));
  const auto repetition = [=] {
    cache->truncate(context);
    Tensor token = select(ids, 1, -1);
    for (int64_t i = 0; i < new_tokens; ++i) {
      token = argmax(translator->model<LanguageModel>()->step(*cache, token).log_probs, -1);
    }
    return token;
  };
  return {repetition, new_tokens, "tokens/s"};
}

/// An AdamW step, with adapters of rank 8 on every linear layer of the blocks.
Work lora(const std::shared_ptr<Translator>& translator, LoRAStep step) {
  const auto adapters = std::make_shared<nn::LoRA>(translator->params(), nn::LoRAOptions{.exclude = {"lm_head"}});
  const auto adam = std::make_shared<optim::AdamW>(adapters->params(), optim::AdamOptions{.lr = 1e-4});
  const Tensor ids = random_ids(*translator, {step.rows, step.length + 1});
  const auto repetition = [translator, adapters, adam, ids, step] {
    const Tensor none = zeros({step.rows}, DType::i64);
    const PrecisionGuard in_floats(precision() == Precision::f32 ? Precision::f32 : fastest_precision());
    const CheckpointLayers checkpoints(step.checkpoints);
    Generator generator;
    const Training training(generator);
    Tape tape;
    const Tensor loss = translator->loss({slice(ids, 1, 0, 0), none}, {ids, none + step.length + 1});
    adam->step(tape.backward(loss));
    return detach(loss);
  };
  return {repetition, step.rows * step.length, "tokens/s"};
}

}  // namespace

Work language_work(const std::string& name, const std::string& folder, Precision precision, LoRAStep step) {
  const std::shared_ptr<Translator> translator = open_language_model(folder, precision);
  if (name == "lm-prompt") return prompt(translator);
  if (name == "lm-lora") return lora(translator, step);
  return generate(translator, name == "lm-generate-long" ? long_context : 0);
}

Divergence divergence(const std::string& folder, Precision precision, const std::string& text_path) {
  constexpr int64_t chunks = 4;
  constexpr int64_t chunk_size = 512;
  const std::shared_ptr<Translator> exact = open_language_model(folder, Precision::f32);
  const std::shared_ptr<Translator> rounded = open_language_model(folder, precision);
  const Tensor all = tensor(exact->parts().source->encode(read_file(text_path)));
  Divergence mean_of_chunks{};
  for (const Tensor& ids : unbind(reshape(slice(all, 0, 0, chunks * chunk_size), {chunks, 1, chunk_size}))) {
    const auto log_probs = [&](const Translator& translator) {
      const PrecisionGuard guard(translator.encoding().value());
      const LanguageModel& model = *translator.model<LanguageModel>();
      nn::TransformerCache cache;
      return log_softmax(model.head()(slice(model.decode(ids, cache, nullptr), 1, chunk_size / 2, -1)), -1);
    };
    const Tensor p = log_probs(*exact);
    const Tensor q = log_probs(*rounded);
    mean_of_chunks.kl += mean(sum(exp(p) * (p - q), -1)).item<double>() / chunks;
    mean_of_chunks.same_top += mean(cast(argmax(p, -1) == argmax(q, -1), DType::f64)).item<double>() / chunks;
  }
  return mean_of_chunks;
}

double memory_bandwidth() {
  constexpr int64_t count = 64 << 20;
  constexpr int rounds = 9;
  const Tensor x = ones({count});
  double least = INFINITY;
  for (int i = 0; i < rounds; ++i) {
    const auto start = std::chrono::steady_clock::now();
    max(x);
    least = std::min(least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return count * sizeof(float) / least / 1e9;
}

}  // namespace bench
