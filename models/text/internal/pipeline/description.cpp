#include <reel/models/text/internal/pipeline/description.h>

#include <algorithm>

namespace reel::text::pipeline {
namespace {

/// Older files leave the type out.
std::string model_type_of(const Json& model) {
  if (model.contains("merges")) return text_of(model, "type", "BPE");
  return text_of(model, "type", member(model, "vocab").is_array() ? "Unigram" : "WordPiece");
}

/// Takes the table and the stages out of tokenizer.json.
void take_described(Json& file, const TokenizerClass& kind, Description& description) {
  Json model = std::move(file.at("model"));
  const std::string type = model_type_of(model);
  if (!kind.model.empty() && type != kind.model) {
    throw Error("its model is {}, but that of a {} is {}", type, kind.name, kind.model);
  }
  description.table = TokenTable::from_json(model.at("vocab"));
  for (const Json& merge : member(model, "merges")) {
    if (merge.is_string()) {
      description.table.add_merge(merge.get_ref<const std::string&>());
    } else {
      description.table.add_merge(merge.at(0).get_ref<const std::string&>(), merge.at(1).get_ref<const std::string&>());
    }
  }
  model.erase("vocab");
  model.erase("merges");
  model["type"] = type;
  description.stages = {file["normalizer"], file["pre_tokenizer"], std::move(model), file["post_processor"],
                        file["decoder"]};
}

/// T5's class makes its sentinels special, unless the files list them.
void add_sentinels(Description& description) {
  TokenizerSettings& settings = description.settings;
  const auto is_sentinel = [](const AddedToken& token) {
    return token.content.find("<extra_id_") != std::string::npos;
  };
  if (std::ranges::any_of(settings.additional, is_sentinel)) return;
  for (const std::string& sentinel : sentinels(settings.config)) {
    // A model has no rows for sentinels that its files neither have nor ask for.
    const bool is_wanted = settings.config.contains("extra_ids") || description.table.ids.find(sentinel) >= 0;
    if (is_wanted) settings.additional.push_back({sentinel});
  }
}

/// As in transformers, the ids in the files give only an order. An added token has the id of the same token in the
/// table, or else the next free one.
void number_added_tokens(const TokenizerClass& kind, const Json& described, Description& description) {
  int64_t next_id = description.table.first_free_id();
  const auto add = [&](AddedToken token) {
    if (token.content.empty()) return;
    token.id = description.id_of(token.content);
    if (token.id < 0) token.id = next_id;
    if (token.id >= most_ids) throw Error("there are more tokens than the limit of {}", most_ids);
    next_id = std::max(next_id, token.id + 1);
    description.added[token.content] = token;
  };
  if (kind.name == general_class) {
    for (const Json& token : member(described, "added_tokens")) add(added_token_from(token, false));
  }
  for (const auto& [id, token] : description.settings.listed) add(token);

  // A special token keeps the options that it is listed with, but for Qwen's class, which clears them.
  std::vector<AddedToken> special = description.settings.special_tokens();
  if (kind.name == "Qwen2Tokenizer") {
    for (AddedToken& token : special) token = {token.content};
  } else {
    std::erase_if(special, [&](const AddedToken& token) { return description.added.contains(token.content); });
  }
  for (const AddedToken& token : special) add(token);
}

}  // namespace

int64_t Description::id_of(const std::string& token) const {
  const auto found = added.find(token);
  return found == added.end() ? table.ids.find(token) : found->second.id;
}

Strings sentinels(const Json& config) {
  constexpr int64_t usual_count = 100;
  constexpr int64_t most_sentinels = 10'000;
  const int64_t count = config.contains("extra_ids") ? id_from(config["extra_ids"]) : usual_count;
  if (count > most_sentinels) throw Error("extra_ids is {}, past the limit of {}", count, most_sentinels);
  Strings tokens;
  for (int64_t i = 0; i < count; ++i) tokens.push_back(fmt::format("<extra_id_{}>", i));
  return tokens;
}

Description describe(const TokenizerFiles& files) {
  const TokenizerClass& kind = class_named(files.class_name);
  Json described = files.json(tokenizer_file);
  Description description{TokenizerSettings(files, described)};
  if (files.has(tokenizer_file)) {
    in_file(tokenizer_file, [&] { take_described(described, kind, description); });
  } else {
    read_older_vocabulary(files, description);
  }
  if (kind.name == "T5Tokenizer") in_file(settings_file, [&] { add_sentinels(description); });
  in_file(tokenizer_file, [&] { number_added_tokens(kind, described, description); });

  const std::map<std::string, std::string> special = description.settings.named_texts();
  const auto id_of = [&](const std::string& token) { return description.id_of(token); };
  const Ingredients ingredients{description.settings.config, description.stages, special, id_of};
  description.stages = in_file(settings_file, [&] { return kind.stages(ingredients); });
  return description;
}

}  // namespace reel::text::pipeline
