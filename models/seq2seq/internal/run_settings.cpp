#include <fmt/ranges.h>
#include <reel/models/seq2seq/internal/fields.h>
#include <reel/models/seq2seq/internal/folder.h>
#include <reel/models/seq2seq/internal/making.h>
#include <reel/models/seq2seq/internal/run_settings.h>
#include <reel/models/seq2seq/names.h>

#include <filesystem>

namespace reel::seq2seq {
namespace {

constexpr auto base_name_key = "init_from";
constexpr auto base_checksum_key = "init_from's checksum";
constexpr auto consistency_key = "consistency";
constexpr auto optimizer_key = "optimizer";
constexpr auto weight_decay_key = "weight_decay";

std::string last_name_in(const std::string& folder) {
  const std::filesystem::path path = std::filesystem::path(folder).lexically_normal();
  return path.has_filename() ? path.filename() : path.parent_path().filename();
}

std::string checksum_of_weights(const Translator& translator) {
  uint64_t so_far = 0;
  for (const Parameter& parameter : translator.params().parameters()) {
    const std::vector<float> values = parameter.value.to_vector<float>();
    so_far = checksum({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)}, so_far);
  }
  return fmt::format("{:08x}", so_far);
}

/// All that a run of version 1 can tell of the model that it began with.
bool has_same_tokenizers(const Translator& a, const Translator& b) {
  return have_same_tokens(*a.parts().source, *b.parts().source) &&
         have_same_tokens(*a.parts().target, *b.parts().target);
}

}  // namespace

RunSettings settings_of(const TrainOptions& o) {
  const auto kind = [](std::optional<text::Tokens> tokens) {
    return tokens ? name_of(token_names(), *tokens) : "auto";
  };
  RunSettings settings{{"architecture", o.model.family.name}};
  const Settings of_model = make_outline(o.model, text::first_text_id, text::first_text_id, o.lora_rank > 0).settings;
  for (const std::string& name : of_model.names()) settings[name] = of_model.text(name);
  settings.insert({{"src_tokens", kind(o.source_tokens)},
                   {"tgt_tokens", kind(o.target_tokens)},
                   {"vocab", fmt::format("{}", o.vocab)},
                   {"lowercase", fmt::format("{}", o.lowercase)},
                   {"keep_spaces", fmt::format("{}", o.keep_spaces)},
                   {"reverse_source", fmt::format("{}", o.reverse_source)},
                   {"prefix", o.prefix.value_or("")},
                   {"batch", fmt::format("{}", o.batch.rows)},
                   {"batch_tokens", fmt::format("{}", o.batch.tokens)},
                   {"lr", fmt::format("{}", *o.lr)},
                   {optimizer_key, o.optimizer},
                   {weight_decay_key, fmt::format("{}", o.weight_decay.value())},
                   {consistency_key, fmt::format("{}", o.consistency)},
                   {"label_smoothing", fmt::format("{}", o.label_smoothing.value)}});
  if (o.decompose) settings["decompose"] = fmt::format("{}", *o.decompose);
  if (o.lora_rank > 0) {
    settings.insert({{lora_key, fmt::format("{}", o.lora_rank)},
                     {base_precision_key, to_string(o.base_encoding.value())},
                     {"lora_alpha", fmt::format("{}", o.lora_alpha.value())},
                     {"lora_targets", fmt::format("{}", fmt::join(o.lora_targets, ","))}});
  }
  return settings;
}

std::string fingerprint_of(const Examples& examples) {
  return fmt::format("{} with checksum {:08x}", examples.size(), examples.checksum);
}

Translator load_to_train(const TrainOptions& options) {
  Translator translator = Translator::load(options.init_from, {.families = options.families});
  if (std::error_code absent; std::filesystem::equivalent(translator.base_folder(), options.folder, absent)) {
    throw Error("{} is the base of the adapters in {}, which this would spoil; choose another folder", options.folder,
                options.init_from);
  }
  return translator.lora() || translator.encoding() ? translator.merged() : std::move(translator);
}

RunSettings origin_of(const TrainOptions& options, const Translator* base) {
  return {{base_name_key, base ? last_name_in(options.init_from) : ""},
          {base_checksum_key, base ? checksum_of_weights(*base) : ""}};
}

RunSettings checked_origin(const TrainOptions& options, const optim::SavedRun& saved, const Translator& resumed) {
  RunSettings stored = saved.settings;
  std::erase_if(stored, [](const auto& entry) { return !entry.first.starts_with(base_name_key); });
  const bool is_there = !options.init_from.empty() && std::filesystem::exists(options.init_from);
  const std::optional<Translator> named = is_there ? std::optional(load_to_train(options)) : std::nullopt;
  if (began_in_version_1(saved)) {
    if (!named || has_same_tokenizers(*named, resumed)) return stored;
    throw Error("cannot resume the run in {}: it did not begin with the model in --init-from {}", options.folder,
                options.init_from);
  }
  const bool is_same = named ? checksum_of_weights(*named) == stored[base_checksum_key]
                             : last_name_in(options.init_from) == stored[base_name_key];
  if (is_same) return stored;
  const auto described = [](const std::string& base) {
    return base.empty() ? "no --init-from" : "--init-from " + base;
  };
  throw Error("cannot resume the run in {}: it began with {}, but this one has {}{}", options.folder,
              described(stored[base_name_key]), described(options.init_from),
              named ? ", which holds another model" : "");
}

void check_resumable(const optim::SavedRun& saved, const RunSettings& settings, const std::string& folder) {
  const auto shown = [](const std::string& value) { return value.empty() ? "''" : value; };
  RunSettings of_run = saved.settings;
  // Older runs lack these settings, and had these values.
  of_run.insert({{consistency_key, "0"}, {optimizer_key, "adam"}, {weight_decay_key, "0"}});
  for (const auto& [name, value] : settings) {
    const auto stored = of_run.find(name);
    if (stored == of_run.end() || stored->second == value) continue;
    throw Error("cannot resume the run in {}: it has {} = {}, but this one {}; they must be the same", folder, name,
                shown(stored->second), shown(value));
  }
}

bool began_before_weight_decay(const optim::SavedRun& saved) { return !saved.settings.contains(weight_decay_key); }

bool began_in_version_1(const optim::SavedRun& saved) { return !saved.settings.contains("keep_spaces"); }

}  // namespace reel::seq2seq
