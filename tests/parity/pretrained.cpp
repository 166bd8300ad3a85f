#include <reel/core/file.h>
#include <reel/models/bert/pretrained.h>
#include <reel/models/seq2seq/translator.h>

#include <nlohmann/json.hpp>

#include "driver.h"
#include "values.h"

namespace {

optim::Sequences ids_of(const text::Tokenizer& tokenizer, const Strings& lines, const Ids& last = {}) {
  std::vector<Ids> rows;
  for (const std::string& line : lines) {
    rows.push_back(tokenizer.encode(line));
    rows.back().insert(rows.back().end(), last.begin(), last.end());
  }
  return optim::pad_sequences(rows);
}

/// Each line is paired with the next.
NamedTensors run_bert(const std::string& folder, const Strings& lines) {
  const bert::Pretrained pretrained(folder);
  ParameterStore params;
  const bert::Model model(params.root(), pretrained.config);
  pretrained.load(params);
  std::vector<bert::Input> pairs;
  for (size_t i = 1; i < lines.size(); ++i) pairs.push_back({lines[i - 1], lines[i]});
  const bert::Batch batch = bert::make_batch(*pretrained.tokenizer, pairs, 64, {.truncate = true});
  const Tensor states = model(batch);
  NamedTensors results{{"ids", batch.ids}, {"segments", batch.segments}, {"states", states}};
  if (model.config().masked_words) results["words"] = model.word_logits(select(states, 1, 1));
  if (model.config().sentence_order) results["order"] = model.order_logits(states);
  if (model.config().classes > 0) results["classes"] = model.class_logits(states);
  return results;
}

/// Each line is the target of itself.
NamedTensors run_t5(const std::string& folder, const Strings& lines) {
  const auto translator = seq2seq::Translator::load(folder);
  const text::Tokenizer& tokenizer = *translator.parts().source;
  const optim::Sequences source = ids_of(tokenizer, lines, {tokenizer.controls().end});
  Tape tape;
  const Tensor loss = translator.loss(source, {pad(source.ids, {1, 0}), source.lengths + 1});
  const Gradients gradients = tape.backward(loss);
  return {{"states", translator.model<seq2seq::Transformer>()->memory_of(source)},
          {"loss", loss},
          {"gradient", gradients[translator.params()["tgt_distances.weight"]]}};
}

}  // namespace

void run_pretrained(const std::string& folder) {
  const auto job = nlohmann::json::parse(read_file(folder + "/job.json"));
  const std::string task = job["task"], model = job["model"];
  const Strings lines = job["lines"];
  NamedTensors results;
  if (task == "tokens") {
    const auto [ids, lengths] = ids_of(*text::pretrained_tokenizer(model), lines);
    results = {{"ids", ids}, {"lengths", lengths}};
  }
  if (task == "bert") results = run_bert(model, lines);
  if (task == "t5") results = run_t5(model, lines);
  if (task == "vectors") results["vectors"] = bert::Embedder(model, {.truncate = true})(lines);
  save_tensors(results, folder + "/results.safetensors");
}
