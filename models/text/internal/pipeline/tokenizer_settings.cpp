#include <reel/models/text/internal/pipeline/tokenizer_classes.h>
#include <reel/models/text/internal/pipeline/tokenizer_settings.h>
#include <reel/models/text/internal/unicode.h>

#include <set>

namespace reel::text::pipeline {
namespace {

constexpr std::string_view usual_roles = "bos_token eos_token unk_token sep_token pad_token cls_token mask_token";

/// Each of these, once set, would have transformers give other ids, or run the folder's own code.
constexpr std::string_view lacking_settings =
    "split_special_tokens fix_mistral_regex sanitize_control_tokens fast_tokenizer_files init_inputs auto_map";

/// As Python judges it.
bool is_set(const Json& value) { return !value.empty() && value != false; }

std::vector<AddedToken> tokens_in(const Json& list) {
  std::vector<AddedToken> tokens;
  for (const Json& token : list) tokens.push_back(added_token_from(token, true));
  return tokens;
}

/// From a string, from a list of named templates, or from an object of them.
std::string default_template(const Json& templates) {
  if (templates.is_string()) return templates.get<std::string>();
  if (templates.is_object()) return text_of(templates, "default");
  for (const Json& each : templates) {
    if (text_of(each, "name") == "default") return text_of(each, "template");
  }
  return {};
}

}  // namespace

TokenizerSettings::TokenizerSettings(const TokenizerFiles& files, const Json& described)
    : config(files.json(settings_file)) {
  if (files.has(tokenizer_file)) {  // its post-processor decides
    config.erase("add_bos_token");
    config.erase("add_eos_token");
  }
  truncates_start = member(member(described, "truncation"), "direction") == "Left";
  in_file(settings_file, [&] { take_config(); });

  // A tokenizer_config.json that lists the added tokens supersedes the other files.
  if (!config.contains("added_tokens_decoder")) {
    const Json map = files.json("special_tokens_map.json");
    in_file("special_tokens_map.json", [&] { take_token_map(map); });
    const Json ids = files.json("added_tokens.json");
    in_file("added_tokens.json", [&] { take_added_tokens(ids); });
    in_file(tokenizer_file, [&] {
      for (const Json& token : member(described, "added_tokens")) {
        listed[id_from(token.at("id"))] = added_token_from(token, false);
      }
    });
  }

  take_defaults(class_named(files.class_name).special_tokens);
  const Json& padding = member(member(described, "padding"), "pad_token");
  if (files.class_name == general_class && padding.is_string() && !config.contains("pad_token")) {
    named.emplace("pad_token", added_token_from(padding, true));
  }
  if (files.has("chat_template.jinja")) chat_template = files.at("chat_template.jinja");
}

void TokenizerSettings::take_config() {
  for (const std::string& name : words(lacking_settings)) {
    const Json& value = member(config, name);
    const bool is_for_other_code = name == "auto_map" && value.is_object() && !value.contains("AutoTokenizer");
    if (is_set(value) && !is_for_other_code) throw Error("Reel lacks the setting {}", name);
  }
  const std::string side = text_of(config, "truncation_side", truncates_start ? "left" : "right");
  if (side != "left" && side != "right") throw Error("truncation_side is '{}', but must be left or right", side);
  truncates_start = side == "left";
  chat_template = default_template(member(config, "chat_template"));

  for (const auto& entry : member(config, "added_tokens_decoder").items()) {
    listed[id_from(parse_json(entry.key()))] = added_token_from(entry.value(), false);
  }
  take_named(config);

  // transformers 5 renamed additional_special_tokens.
  const bool has_older_name =
      config.contains("additional_special_tokens") && !is_set(member(config, "extra_special_tokens"));
  const std::string key = has_older_name ? "additional_special_tokens" : "extra_special_tokens";
  if (config.contains(key) && !config[key].is_object()) extra = tokens_in(config[key]);
  if (!extra) additional = tokens_in(member(config, "additional_special_tokens"));
}

void TokenizerSettings::take_named(const Json& object) {
  for (const auto& entry : object.items()) {
    const Json& value = entry.value();
    if (entry.key().ends_with("_token") && (value.is_string() || value.is_object())) {
      named[entry.key()] = added_token_from(value, true);
    } else if (entry.key() == "extra_special_tokens" && value.is_object()) {
      for (const auto& own : value.items()) named[own.key()] = added_token_from(own.value(), true);
    }
  }
}

void TokenizerSettings::take_token_map(const Json& map) {
  take_named(map);
  if (map.contains("additional_special_tokens")) additional = tokens_in(map["additional_special_tokens"]);
  if (!member(map, "extra_special_tokens").is_array()) return;
  if (!extra) extra.emplace();
  for (AddedToken& token : tokens_in(map["extra_special_tokens"])) extra->push_back(std::move(token));
}

void TokenizerSettings::take_added_tokens(const Json& ids) {
  std::set<std::string> special;
  for (const auto& [role, token] : named) special.insert(token.content);
  for (const AddedToken& token : extra.value_or(std::vector<AddedToken>())) special.insert(token.content);
  for (const auto& entry : ids.items()) {
    const bool is_special = special.contains(entry.key());
    listed[id_from(entry.value())] = {.content = entry.key(), .special = is_special, .normalized = !is_special};
  }
}

/// A role that tokenizer_config.json sets to null has no token.
void TokenizerSettings::take_defaults(std::string_view defaults) {
  for (const std::string& each : words(defaults)) {
    const size_t sign = each.find('=');
    const std::string role = each.substr(0, sign) + "_token";
    if (!config.contains(role)) named.emplace(role, AddedToken{each.substr(sign + 1)});
  }
}

std::vector<AddedToken> TokenizerSettings::special_tokens() const {
  std::vector<AddedToken> tokens;
  for (const std::string& role : words(usual_roles)) {
    if (named.contains(role)) tokens.push_back(named.at(role));
  }
  for (const auto& [role, token] : named) {
    if (!is_among(role, usual_roles)) tokens.push_back(token);
  }
  const std::vector<AddedToken>& others = extra ? *extra : additional;
  tokens.insert(tokens.end(), others.begin(), others.end());
  return tokens;
}

std::map<std::string, std::string> TokenizerSettings::named_texts() const {
  std::map<std::string, std::string> texts;
  for (const auto& [role, token] : named) texts[role] = token.content;
  return texts;
}

}  // namespace reel::text::pipeline
