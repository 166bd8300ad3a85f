#include <reel/models/text/internal/pipeline/character_map.h>
#include <reel/models/text/internal/pipeline/tokenizer_classes.h>
#include <reel/models/text/internal/unicode.h>

#include <array>

namespace reel::text::pipeline {
namespace {

// The steps that several classes share.

Json bare_step(const char* type) { return {{"type", type}}; }

Json sequence_step(const char* list_key, const std::vector<Json>& steps) {
  return {{"type", "Sequence"}, {list_key, steps}};
}

Json replace_step(std::string_view old, std::string_view content) {
  return {{"type", "Replace"}, {"pattern", {{"String", old}}}, {"content", content}};
}

Json metaspace_step(const char* scheme, bool splits) {
  return {{"type", "Metaspace"}, {"replacement", space_mark}, {"prepend_scheme", scheme}, {"split", splits}};
}

Json byte_level_step(bool adds_space, bool uses_pattern) {
  return {{"type", "ByteLevel"}, {"add_prefix_space", adds_space}, {"trim_offsets", true}, {"use_regex", uses_pattern}};
}

/// The Precompiled step of the files, or null. It is all that a class takes from their normalizer.
Json character_map_in(const Ingredients& in) {
  for (const Step& step : steps_of(in.file.normalizer, "normalizer", "normalizers")) {
    if (step.type == "Precompiled") return step.options;
  }
  return nullptr;
}

const std::string& special_token(const Ingredients& in, const std::string& role) {
  const auto found = in.special.find(role + "_token");
  if (found == in.special.end()) throw Error("the tokenizer's class needs a {}_token", role);
  return found->second;
}

/// From layouts such as "cls A sep B:1 sep:1", in which A and B are the texts, and ":1" marks segment 1.
Json template_step(const Ingredients& in, std::string_view single, std::string_view pair) {
  Json tokens = Json::object();
  const auto parts_of = [&](std::string_view layout) {
    Json parts = Json::array();
    for (const std::string& word : words(layout)) {
      const std::string role = word.substr(0, word.find(':'));
      const bool is_text = role == "A" || role == "B";
      const std::string name = is_text ? role : special_token(in, role);
      const Json fields{{"id", name}, {"type_id", word.ends_with(":1") ? 1 : 0}};
      parts.push_back(Json{{is_text ? "Sequence" : "SpecialToken", fields}});
      if (is_text) continue;
      tokens[name] = {{"id", name}, {"ids", Ids{in.id_of(name)}}, {"tokens", Strings{name}}};
    }
    return parts;
  };
  Json step{{"type", "TemplateProcessing"}, {"single", parts_of(single)}, {"pair", parts_of(pair)}};
  step["special_tokens"] = tokens;
  return step;
}

/// That of tokenizer.json, or else what add_bos_token and add_eos_token ask for.
Json stated_post_processor(const Ingredients& in) {
  if (!in.file.post_processor.is_null()) return in.file.post_processor;
  const bool starts = flag(in.config, "add_bos_token", false) && in.special.contains("bos_token");
  const bool ends = flag(in.config, "add_eos_token", false) && in.special.contains("eos_token");
  const std::string first = fmt::format("{} A {}", starts ? "bos" : "", ends ? "eos" : "");
  return template_step(in, first, fmt::format("{} {} B:1 {}", first, starts ? "bos:1" : "", ends ? "eos:1" : ""));
}

Stages unigram_stages(const Ingredients& in, int64_t unknown, bool adds_space) {
  const Json metaspace = metaspace_step(adds_space ? "always" : "never", true);
  return {.normalizer = character_map_in(in),
          .pre_tokenizer = sequence_step("pretokenizers", {bare_step("WhitespaceSplit"), metaspace}),
          .model = {{"type", "Unigram"}, {"unk_id", unknown}},
          .decoder = metaspace};
}

// The classes.

Stages general_stages(const Ingredients& in) {
  Stages stages = in.file;
  stages.post_processor = stated_post_processor(in);
  return stages;
}

Stages bert_stages(const Ingredients& in) {
  return {.normalizer = {{"type", "BertNormalizer"},
                         {"clean_text", true},
                         {"handle_chinese_chars", flag(in.config, "tokenize_chinese_chars", true)},
                         {"strip_accents", member(in.config, "strip_accents")},
                         {"lowercase", flag(in.config, "do_lower_case", true)}},
          .pre_tokenizer = bare_step("BertPreTokenizer"),
          .model = {{"type", "WordPiece"},
                    {"unk_token", special_token(in, "unk")},
                    {"continuing_subword_prefix", "##"},
                    {"max_input_chars_per_word", 100}},
          .post_processor = template_step(in, "cls A sep", "cls A sep B:1 sep:1"),
          .decoder = {{"type", "WordPiece"}, {"prefix", "##"}, {"cleanup", true}}};
}

Stages albert_stages(const Ingredients& in) {
  Stages stages = unigram_stages(in, 1, flag(in.config, "add_prefix_space", true));
  std::vector<Json> steps{replace_step("``", "\""), replace_step("''", "\"")};
  if (!flag(in.config, "keep_accents", false)) {
    steps.insert(steps.end(), {bare_step("NFKD"), bare_step("StripAccents")});
  }
  if (flag(in.config, "do_lower_case", true)) steps.push_back(bare_step("Lowercase"));
  if (!stages.normalizer.is_null()) steps.push_back(stages.normalizer);
  stages.normalizer = sequence_step("normalizers", steps);

  const bool is_stated =
      !in.file.post_processor.is_null() || in.config.contains("add_bos_token") || in.config.contains("add_eos_token");
  stages.post_processor = is_stated ? stated_post_processor(in) : template_step(in, "cls A sep", "cls A sep B:1 sep:1");
  return stages;
}

Stages t5_stages(const Ingredients& in) {
  Stages stages = unigram_stages(in, 2, true);
  stages.post_processor = template_step(in, "A eos", "A eos B eos");
  return stages;
}

Stages xlm_roberta_stages(const Ingredients& in) {
  Stages stages = unigram_stages(in, 3, flag(in.config, "add_prefix_space", true));
  stages.post_processor = template_step(in, "bos A eos", "bos A eos eos B eos");
  return stages;
}

Stages gpt2_stages(const Ingredients& in) {
  return {.pre_tokenizer = byte_level_step(flag(in.config, "add_prefix_space", false), true),
          .model = bare_step("BPE"),
          .post_processor = stated_post_processor(in),
          .decoder = byte_level_step(true, true)};
}

Stages roberta_stages(const Ingredients& in) {
  Stages stages = gpt2_stages(in);
  stages.post_processor = template_step(in, "cls A sep", "cls A sep sep B sep");
  return stages;
}

Stages qwen2_stages(const Ingredients& in) {
  constexpr auto pattern =
      R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  const Json split{{"type", "Split"}, {"pattern", {{"Regex", pattern}}}, {"behavior", "Isolated"}, {"invert", false}};
  const Json bytes = byte_level_step(flag(in.config, "add_prefix_space", false), false);
  Stages stages = gpt2_stages(in);
  stages.normalizer = bare_step("NFC");
  stages.pre_tokenizer = sequence_step("pretokenizers", {split, bytes});
  return stages;
}

Stages gpt_neox_stages(const Ingredients& in) {
  Stages stages = gpt2_stages(in);
  stages.normalizer = bare_step("NFC");
  stages.post_processor = template_step(in, "A", "A B:1");
  return stages;
}

Stages llama_stages(const Ingredients& in) {
  const bool adds_space = flag(in.config, "add_prefix_space", true);
  const char* scheme = flag(in.config, "legacy", false) ? "always" : "first";
  std::vector<Json> decoders{replace_step(space_mark, " "), bare_step("ByteFallback"), bare_step("Fuse")};
  if (adds_space) decoders.push_back({{"type", "Strip"}, {"content", " "}, {"start", 1}, {"stop", 0}});
  return {.pre_tokenizer = metaspace_step(adds_space ? scheme : "never", false),
          .model = {{"type", "BPE"}, {"fuse_unk", true}, {"byte_fallback", true}},
          .post_processor = stated_post_processor(in),
          .decoder = sequence_step("decoders", decoders)};
}

constexpr std::string_view roberta_tokens = "bos=<s> eos=</s> unk=<unk> sep=</s> pad=<pad> cls=<s> mask=<mask>";

constexpr std::array<TokenizerClass, 11> tokenizer_classes{{
    {general_class, "PreTrainedTokenizer", "llama", "", "", "", general_stages},
    {"BertTokenizer", "DistilBertTokenizer", "bert distilbert electra", "WordPiece", "vocab.txt",
     "unk=[UNK] sep=[SEP] pad=[PAD] cls=[CLS] mask=[MASK]", bert_stages},
    {"AlbertTokenizer", "", "albert", "Unigram", "spiece.model",
     "bos=[CLS] eos=[SEP] unk=<unk> sep=[SEP] pad=<pad> cls=[CLS] mask=[MASK]", albert_stages},
    {"T5Tokenizer", "", "t5 mt5", "Unigram", "spiece.model", "eos=</s> unk=<unk> pad=<pad>", t5_stages},
    {"XLMRobertaTokenizer", "", "xlm-roberta", "Unigram", "sentencepiece.bpe.model", roberta_tokens,
     xlm_roberta_stages},
    {"GPT2Tokenizer", "", "gpt2 gpt_neo gptj opt phi", "BPE", "vocab.json merges.txt",
     "bos=<|endoftext|> eos=<|endoftext|> unk=<|endoftext|>", gpt2_stages},
    {"GPTNeoXTokenizer", "", "gpt_neox", "BPE", "",
     "bos=<|endoftext|> eos=<|endoftext|> unk=<|endoftext|> pad=<|padding|>", gpt_neox_stages},
    {"RobertaTokenizer", "BartTokenizer", "roberta bart", "BPE", "vocab.json merges.txt", roberta_tokens,
     roberta_stages},
    {"Qwen2Tokenizer", "", "qwen2 qwen3 qwen2_moe qwen3_moe", "BPE", "vocab.json merges.txt",
     "eos=<|endoftext|> unk=<|endoftext|> pad=<|endoftext|>", qwen2_stages},
    {"LlamaTokenizer", "", "", "BPE", "tokenizer.model", "bos=<s> eos=</s> unk=<unk>", llama_stages},
    {marian_class, "", "marian", "", "source.spm target.spm vocab.json", "eos=</s> unk=<unk> pad=<pad>", nullptr},
}};

/// The text models that get the general class whichever one their folder names.
constexpr std::string_view always_general =
    "arctic bigbird_pegasus ernie4_5 ernie4_5_moe flex_olmo glm glm4 glm4_moe gpt_bigcode granite granitemoe "
    "granitemoehybrid granitemoeshared internlm2 internlm3 jamba minicpm3 minimax_m2 ministral ministral3 mistral "
    "mistral3 mixtral modernbert modernbert-decoder nemotron nystromformer olmo2 olmo3 pegasus_x persimmon phi3 phimoe "
    "stablelm umt5 xlm-roberta-xl";

}  // namespace

const TokenizerClass& class_named(std::string_view name) {
  const std::string_view plain = name.ends_with("Fast") ? name.substr(0, name.rfind("Fast")) : name;
  std::string known;
  for (const TokenizerClass& each : tokenizer_classes) {
    if (plain == each.name || is_among(plain, each.aliases)) return each;
    known.append(known.empty() ? "" : ", ").append(each.name);
  }
  throw Error("Reel lacks the tokenizer class {}; it has {}", name, known);
}

const TokenizerClass& class_for(const Json& model_config, const Json& config, std::string_view tokenizer_json) {
  const std::string type = in_file("config.json", [&] { return text_of(model_config, "model_type"); });
  if (is_among(type, always_general)) return class_named(general_class);

  // Folders of the type qwen2 often name a wrong class, which transformers passes over.
  const bool is_in_config = config.contains("tokenizer_class") && !config["tokenizer_class"].is_null();
  const Json& naming = is_in_config ? config : model_config;
  if (type != "qwen2" && !member(naming, "tokenizer_class").is_null()) {
    const TokenizerClass& named = *in_file(is_in_config ? "tokenizer_config.json" : "config.json",
                                           [&] { return &class_named(text_of(naming, "tokenizer_class")); });
    const bool is_byte_level_llama =
        named.name == "LlamaTokenizer" && tokenizer_json.find("\"ByteLevel\"") != std::string_view::npos;
    return is_byte_level_llama ? class_named(general_class) : named;
  }
  if (type.empty()) return class_named(general_class);
  for (const TokenizerClass& each : tokenizer_classes) {
    if (is_among(type, each.model_types)) return each;
  }
  throw Error("tokenizer_config.json names no tokenizer_class, and Reel knows none for the model_type '{}'", type);
}

Json precompiled_step(std::string_view table) {
  if (table.empty()) return nullptr;
  return {{"type", "Precompiled"}, {"precompiled_charsmap", to_base64(table)}};
}

}  // namespace reel::text::pipeline
