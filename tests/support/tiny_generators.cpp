#include "tiny_generators.h"

#include <reel/models/seq2seq/family.h>
#include <reel/models/text/internal/unicode.h>

namespace {

constexpr std::string_view llama_sizes = R"("vocab_size": 36, "hidden_size": 8, "intermediate_size": 6,
    "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 4,
    "max_position_embeddings": 96, "bos_token_id": 2, "eos_token_id": 1, )";

constexpr std::string_view bart_sizes = R"("vocab_size": 36, "d_model": 8, "encoder_layers": 2, "decoder_layers": 2,
    "encoder_ffn_dim": 6, "decoder_ffn_dim": 5, "encoder_attention_heads": 2, "decoder_attention_heads": 4,
    "max_position_embeddings": 40, "pad_token_id": 0, "eos_token_id": 1, "forced_eos_token_id": 1, )";

std::string config_of(const std::string& kind) {
  const std::map<std::string, std::pair<std::string_view, std::string_view>> parts{
      {"llama", {llama_sizes, R"("model_type": "llama", "tie_word_embeddings": true, "rope_theta": 50)"}},
      {"llama3", {llama_sizes, R"("model_type": "llama", "attention_bias": true, "mlp_bias": true, "rope_parameters": {
           "rope_type": "llama3", "rope_theta": 9, "factor": 4.0, "low_freq_factor": 1.0, "high_freq_factor": 3.0,
           "original_max_position_embeddings": 24})"}},
      {"llama-wide", {"", R"("model_type": "llama", "vocab_size": 36, "hidden_size": 32, "intermediate_size": 40,
           "num_hidden_layers": 1, "num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 96,
           "bos_token_id": 2, "eos_token_id": 1)"}},
      {"gpt2-wide", {"", R"("model_type": "gpt2", "vocab_size": 36, "n_embd": 32, "n_layer": 1, "n_head": 2,
           "n_positions": 40, "bos_token_id": 2, "eos_token_id": 1)"}},
      {"qwen2", {llama_sizes, R"("model_type": "qwen2")"}},
      {"qwen3", {llama_sizes, R"("model_type": "qwen3")"}},
      {"gpt2",
       {"", R"("model_type": "gpt2", "vocab_size": 36, "n_embd": 8, "n_layer": 2, "n_head": 2, "n_positions": 40,
           "bos_token_id": 2, "eos_token_id": 1)"}},
      {"bart", {bart_sizes, R"("model_type": "bart", "decoder_start_token_id": 1, "forced_bos_token_id": 2,
           "num_beams": 3, "length_penalty": 2.0, "min_length": 5, "max_length": 9, "no_repeat_ngram_size": 2,
           "early_stopping": true)"}},
      {"marian", {bart_sizes, R"("model_type": "marian", "decoder_start_token_id": 0, "scale_embedding": true,
           "activation_function": "swish", "num_beams": 4, "max_length": 9, "bad_words_ids": [[0]],
           "renormalize_logits": true)"}},
      {"gated-t5", {"", R"("model_type": "t5", "vocab_size": 36, "d_model": 8, "d_kv": 3, "d_ff": 6, "num_layers": 2,
           "num_heads": 2, "feed_forward_proj": "gated-gelu", "tie_word_embeddings": false,
           "decoder_start_token_id": 0)"}}};
  return fmt::format("{{{}{}}}", parts.at(kind).first, parts.at(kind).second);
}

/// The ids are <pad>, </s>, <s>, the letters, a space, a line break, a backslash, and the two bytes of é. The model has
/// two more.
std::string tokenizer_of(const std::string& kind) {
  Strings tokens{"<pad>", "</s>", "<s>"};
  std::string added;
  for (size_t id = 0; id < tokens.size(); ++id) {
    added += fmt::format(R"({}{{"id": {}, "content": "{}", "special": true, "single_word": false, "lstrip": false,
        "rstrip": false, "normalized": false}})",
                         id > 0 ? "," : "", id, tokens[id]);
  }
  for (char letter = 'a'; letter <= 'z'; ++letter) tokens.emplace_back(1, letter);
  tokens.insert(tokens.end(), {"Ġ", "Ċ", "\\\\", "Ã", "©"});
  std::string vocab;
  for (size_t id = 0; id < tokens.size(); ++id) {
    vocab += fmt::format(R"({}"{}": {})", id > 0 ? "," : "", tokens[id], id);
  }

  std::string frame = "null";
  if (kind == "bart" || kind == "marian" || kind == "gated-t5") {
    frame = fmt::format(R"({{"type": "TemplateProcessing", "pair": [], "single": [{}
        {{"Sequence": {{"id": "A", "type_id": 0}}}}, {{"SpecialToken": {{"id": "</s>", "type_id": 0}}}}],
        "special_tokens": {{"<s>": {{"id": "<s>", "ids": [2], "tokens": ["<s>"]}},
                           "</s>": {{"id": "</s>", "ids": [1], "tokens": ["</s>"]}}}}}})",
                        kind == "bart" ? R"({"SpecialToken": {"id": "<s>", "type_id": 0}},)" : "");
  }
  const char* bytes = R"({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true})";
  return fmt::format(R"({{"added_tokens": [{0}], "normalizer": null, "pre_tokenizer": {1}, "decoder": {1},
      "post_processor": {2}, "model": {{"type": "BPE", "vocab": {{{3}}}, "merges": []}}}})",
                     added, bytes, frame, vocab);
}

std::string tokenizer_settings_of(const std::string& kind) {
  std::string settings = R"({"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "<pad>", "unk_token": "<pad>",
      "eos_token": "</s>")";
  if (kind != "marian" && kind != "gated-t5") settings += R"(, "bos_token": "<s>")";
  if (kind.starts_with("llama") || kind.starts_with("qwen")) {
    settings += R"(, "chat_template": "{% for m in messages %}<s>{{ m.role[0] }} {{ m.content }}</s>{% endfor %})"
                R"({% if add_generation_prompt %}<s>a {% endif %}")";
  }
  return settings + '}';
}

}  // namespace

std::string tiny_generator(const Scratch& scratch, const std::string& kind) {
  std::filesystem::create_directory(scratch / kind);
  scratch.write(kind + "/config.json", config_of(kind));
  scratch.write(kind + "/tokenizer.json", tokenizer_of(kind));
  scratch.write(kind + "/tokenizer_config.json", tokenizer_settings_of(kind));

  // Each weight follows from its name, so transformers' outputs for these folders also pin the names.
  const auto config = seq2seq::Settings::parse(config_of(kind), "config.json");
  const ParameterStore params;
  seq2seq::find_family(config.get<std::string>("model_type")).make(params.root(), config);
  NamedTensors weights;
  for (const auto& [name, value, aliases] : params.state()) {
    double phase = 0;
    for (size_t i = 0; i < name.size(); ++i) phase += static_cast<double>((i + 1) * name[i]);
    const Tensor i = cast(arange(value.numel()), DType::f64);
    const Tensor x = cast(reshape(sin(0.37 * i * i + 1.7 * i + phase), value.shape()), DType::f32);
    if (name.ends_with("bias")) {
      weights[name] = 0.1 * x;
    } else if (value.dim() == 1) {  // a norm's
      weights[name] = 1 + 0.3 * x;
    } else if (value.size(0) == 36) {  // a row for each token, of which the special ones are seldom to win
      weights[name] = x * unsqueeze(where(arange(36) < 3, 0.4, 0.8), 1);
    } else {
      weights[name] = 0.5 * x;
    }
  }
  save_tensors(weights, scratch / kind + "/model.safetensors");
  return scratch / kind;
}

void edit_file(const std::string& path, const std::string& old, const std::string& with) {
  const std::string bytes = read_file(path);
  REQUIRE_THAT(bytes, Says(old));
  write_file(path, text::replaced(bytes, old, with));
}
