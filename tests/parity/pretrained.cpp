#include <reel/core/file.h>
#include <reel/models/bert/pretrained.h>
#include <reel/models/seq2seq/translator.h>

#include <nlohmann/json.hpp>

#include "driver.h"
#include "values.h"

namespace {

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
  if (model.config().token_classes > 0) results["tags"] = model.token_logits(states);
  return results;
}

/// Halves the weights, as a stand-in for tuning, and exports it.
void export_bert(const std::string& folder, const std::string& out) {
  const bert::Pretrained pretrained(folder);
  ParameterStore params;
  const bert::Model model(params.root(), pretrained.config);
  pretrained.load(params);
  for (const Parameter& parameter : params.parameters()) parameter.value.assign(detach(parameter.value) * 0.5);
  pretrained.export_to_transformers(params, out);
}

/// The logits of padded targets, the loss, and the gradient of one parameter.
NamedTensors run_generator(const std::string& folder, const nlohmann::json& job) {
  const auto translator = seq2seq::Translator::load(folder);
  const optim::Sequences source = optim::pad_sequences(job["sources"].get<std::vector<Ids>>());
  const optim::Sequences target = optim::pad_sequences(job["targets"].get<std::vector<Ids>>());
  const Tensor logits = translator.model<seq2seq::CachedModel>()->logits(source, slice(target.ids, 1, 0, -1));
  const Tensor is_real = unsqueeze(length_mask(target.lengths - 1, logits.size(1)), 2);
  Tape tape;
  const Tensor loss = translator.loss(source, target);
  const Tensor gradient = tape.grad(loss, {translator.params()[job["parameter"].get<std::string>()]})[0];
  return {{"logits", logits * is_real}, {"loss", loss}, {"gradient", gradient}};
}

}  // namespace

void run_pretrained(const std::string& folder) {
  const auto job = nlohmann::json::parse(read_file(folder + "/job.json"));
  const std::string task = job["task"];
  const std::string model = job["model"];
  NamedTensors results;
  if (task == "bert") results = run_bert(model, job["lines"]);
  if (task == "export") export_bert(model, job["out"]);
  if (task == "generator") results = run_generator(model, job);
  if (task == "vectors") results["vectors"] = bert::Embedder(model, {.truncate = true})(job["lines"]);
  save_tensors(results, folder + "/results.safetensors");
}
