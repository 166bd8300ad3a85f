#include "tiny_folders.h"

#include <reel/models/text/internal/unicode.h>

namespace {

/// Weights by a formula, so that they stay as they were when transformers gave the expected values.
struct Weights {
  NamedTensors all;

  void add(const std::string& name, const Shape& shape) {
    const Tensor i = cast(arange(shape.numel()), DType::f64);
    all[name] = cast(reshape(0.8 * sin(0.37 * i * i + 1.7 * i + 2.3 * all.size()), shape), DType::f32);
  }

  /// A weight [out, in] or, for a norm, [out]; and a bias.
  void layer(const std::string& name, const Shape& shape) {
    add(name + ".weight", shape), add(name + ".bias", {shape[0]});
  }
};

NamedTensors bert_weights() {
  Weights w;
  for (const char* table : {"word", "position", "token_type"})
    w.add(fmt::format("bert.embeddings.{}_embeddings.weight", table), {16, 4});
  w.add("bert.embeddings.LayerNorm.gamma", {4}), w.add("bert.embeddings.LayerNorm.beta", {4});
  for (const std::string layer : {"bert.encoder.layer.0.", "bert.encoder.layer.1."}) {
    for (const char* name :
         {"attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense"})
      w.layer(layer + name, {4, 4});
    w.layer(layer + "intermediate.dense", {6, 4}), w.layer(layer + "output.dense", {4, 6});
    w.layer(layer + "attention.output.LayerNorm", {4}), w.layer(layer + "output.LayerNorm", {4});
  }
  w.layer("bert.pooler.dense", {4, 4}), w.layer("cls.seq_relationship", {2, 4});
  w.layer("cls.predictions.transform.dense", {4, 4}), w.layer("cls.predictions.transform.LayerNorm", {4});
  w.add("cls.predictions.bias", {16});
  w.all["bert.embeddings.position_ids"] = unsqueeze(arange(16), 0);
  return w.all;
}

NamedTensors roberta_weights() {
  Weights w;
  for (const auto& [name, x] : bert_weights()) {
    if (name.starts_with("bert.e")) w.all["ro" + text::replaced(name, "bert.", "berta.")] = x;
  }
  w.layer("classifier.dense", {4, 4});
  w.layer("classifier.out_proj", {2, 4});
  return w.all;
}

NamedTensors albert_weights() {
  Weights w;
  for (const char* table : {"word", "position", "token_type"})
    w.add(fmt::format("albert.embeddings.{}_embeddings.weight", table), {16, 3});
  w.layer("albert.embeddings.LayerNorm", {3}), w.layer("albert.encoder.embedding_hidden_mapping_in", {4, 3});
  const std::string layer = "albert.encoder.albert_layer_groups.0.albert_layers.0.";
  for (const char* name : {"query", "key", "value", "dense"}) w.layer(layer + "attention." + name, {4, 4});
  w.layer(layer + "ffn", {6, 4}), w.layer(layer + "ffn_output", {4, 6});
  w.layer(layer + "attention.LayerNorm", {4}), w.layer(layer + "full_layer_layer_norm", {4});
  w.layer("albert.pooler", {4, 4}), w.layer("classifier", {3, 4});
  return w.all;
}

NamedTensors t5_weights() {
  Weights w;
  w.add("shared.weight", {12, 4});
  for (const std::string stack : {"encoder", "decoder"}) {
    Strings kinds{"SelfAttention", "DenseReluDense"};
    if (stack == "decoder") kinds.insert(kinds.begin() + 1, "EncDecAttention");
    for (size_t k = 0; k < 2 * kinds.size(); ++k) {
      const std::string layer = fmt::format("{}.block.{}.layer.{}.", stack, k / kinds.size(), k % kinds.size());
      const std::string& kind = kinds[k % kinds.size()];
      const bool attends = kind != "DenseReluDense";
      for (const std::string& name : attends ? Strings{"q", "k", "v"} : Strings{"wi"})
        w.add(fmt::format("{}{}.{}.weight", layer, kind, name), {6, 4});
      w.add(layer + kind + (attends ? ".o.weight" : ".wo.weight"), {4, 6}), w.add(layer + "layer_norm.weight", {4});
    }
    w.add(stack + ".block.0.layer.0.SelfAttention.relative_attention_bias.weight", {32, 2});
    w.add(stack + ".final_layer_norm.weight", {4});
  }
  return w.all;
}

/// The pieces have the ids from 0 for the special ones, and nine others follow.
std::string unigram_json(const Strings& special) {
  std::string added, vocab;
  for (size_t id = 0; id < special.size(); ++id) {
    added += fmt::format(R"({}{{"id": {}, "content": "{}", "special": true}})", id > 0 ? "," : "", id, special[id]);
    vocab += fmt::format(R"(["{}", 0],)", special[id]);
  }
  return fmt::format(R"({{"added_tokens": [{}], "normalizer": null, "model": {{"vocab": [{}
      ["▁", -2], ["▁a", -3], ["b", -4], ["bb", -5], ["▁1", -4], ["1,", -101], [",", -2], ["\"", -3], ["e", -3]]}}}})",
                     added, vocab);
}

}  // namespace

std::string tiny_folder(const Scratch& scratch, const std::string& family) {
  std::filesystem::create_directory(scratch / family);
  const auto write = [&](const char* name, const std::string& text) { scratch.write(family + "/" + name, text); };
  const std::string sizes = R"("vocab_size": 16, "hidden_size": 4, "num_hidden_layers": 2, "num_attention_heads": 2,
      "intermediate_size": 6, "max_position_embeddings": 16, "type_vocab_size": 16})";
  if (family == "bert" || family == "roberta") {
    const std::string roberta = R"({"model_type": "roberta", "architectures": ["RobertaForSequenceClassification"],
        "tokenizer_class": "BertTokenizer", )";
    write("config.json", (family == "bert" ? R"({"model_type": "bert", )" : roberta) + sizes);
    write("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nun\n##aff\n##able\n##a\nthe\ncafe\n,\n$\n中\n文\nunaff\n");
  } else if (family == "albert") {
    write(
        "config.json",
        R"({"model_type": "albert", "architectures": ["AlbertForSequenceClassification"], "id2label": {"0": "bad", "1": "good"}, "embedding_size": 3, )" +
            sizes);
    write("tokenizer.json", unigram_json({"<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]"}));
  } else {
    write(
        "config.json",
        R"({"model_type": "t5", "vocab_size": 12, "d_model": 4, "d_kv": 3, "d_ff": 6, "num_layers": 2, "num_heads": 2, "decoder_start_token_id": 0})");
    write("tokenizer.json", unigram_json({"<pad>", "</s>", "<unk>"}));
  }
  const std::map<std::string, NamedTensors (*)()> weights{
      {"bert", bert_weights}, {"roberta", roberta_weights}, {"albert", albert_weights}, {"t5", t5_weights}};
  save_tensors(weights.at(family)(), scratch / family + "/model.safetensors");
  return scratch / family;
}
