#include <reel/models/pretrained/generation.h>
#include <reel/models/text/internal/unicode.h>

#include <algorithm>

namespace reel::pretrained {
namespace {

constexpr std::string_view followed_settings =
    "bos_token_id pad_token_id eos_token_id decoder_start_token_id forced_bos_token_id forced_eos_token_id max_length "
    "max_new_tokens min_length min_new_tokens num_beams length_penalty early_stopping no_repeat_ngram_size do_sample "
    "temperature top_k top_p repetition_penalty bad_words_ids suppress_tokens renormalize_logits";

/// These change no output.
constexpr std::string_view harmless_settings =
    "_from_model_config _commit_hash transformers_version use_cache cache_implementation output_attentions "
    "output_hidden_states output_scores output_logits return_dict_in_generate remove_invalid_values "
    "num_assistant_tokens num_assistant_tokens_schedule assistant_confidence_threshold assistant_lookbehind "
    "target_lookbehind";

/// Reel lacks these at any value.
constexpr std::string_view lacking_settings =
    "sequence_bias begin_suppress_tokens exponential_decay_length_penalty stop_strings penalty_alpha force_words_ids "
    "constraints forced_decoder_ids max_time guidance_scale dola_layers token_healing watermarking_config top_h";

/// The other settings that Reel lacks, each with the value at which it does nothing.
const std::map<std::string, double>& neutral_values() {
  static const std::map<std::string, double> values{{"typical_p", 1},
                                                    {"min_p", 0},
                                                    {"epsilon_cutoff", 0},
                                                    {"eta_cutoff", 0},
                                                    {"encoder_repetition_penalty", 1},
                                                    {"encoder_no_repeat_ngram_size", 0},
                                                    {"num_beam_groups", 1},
                                                    {"diversity_penalty", 0},
                                                    {"num_return_sequences", 1}};
  return values;
}

void refuse_what_reel_lacks(const Settings& settings) {
  for (const std::string& name : settings.names()) {
    if (text::is_among(name, followed_settings) || text::is_among(name, harmless_settings)) continue;
    if (!neutral_values().contains(name)) settings.refuse(name);
    settings.require(name, neutral_values().at(name));
  }
}

search::Stopping stopping_of(const Settings& settings) {
  const std::string value = settings.text("early_stopping");
  if (value == "true") return search::Stopping::early;
  if (value == "never") return search::Stopping::never;
  if (value != "false" && settings.has("early_stopping")) settings.refuse("early_stopping");
  return search::Stopping::heuristic;
}

std::vector<int64_t> ids_in(const Settings& settings, const std::string& name) {
  return settings.get(name, std::vector<int64_t>());
}

search::Request request_of(const Settings& settings) {
  search::Request request{.sentences = {}, .start = settings.get<int64_t>("decoder_start_token_id", -1)};
  request.renormalizes = settings.get("renormalize_logits", false);

  // The end that is forced has to come first.
  std::vector<int64_t> ends = ids_in(settings, "forced_eos_token_id");
  if (ends.size() > 1) settings.refuse("forced_eos_token_id");
  request.forces_end = !ends.empty();
  for (int64_t end : ids_in(settings, "eos_token_id")) {
    if (std::ranges::count(ends, end) == 0) ends.push_back(end);
  }

  request.banned = ids_in(settings, "suppress_tokens");
  for (const std::vector<int64_t>& word : settings.get("bad_words_ids", std::vector<std::vector<int64_t>>())) {
    if (word.size() != 1) settings.refuse("bad_words_ids");
    if (std::ranges::count(ends, word[0]) == 0) request.banned.push_back(word[0]);
  }
  request.ends = std::move(ends);
  return request;
}

}  // namespace

bool Generation::knows(const std::string& name) {
  return text::is_among(name, followed_settings) || text::is_among(name, lacking_settings) ||
         neutral_values().contains(name);
}

Generation::Length Generation::length_of(const Settings& settings, const std::string& bound, int64_t usual) {
  if (settings.has(bound + "_new_tokens")) return {settings.get<int64_t>(bound + "_new_tokens"), false};
  return {settings.get(bound + "_length", usual), true};
}

Generation::Generation(const Settings& settings)
    : request(request_of(settings)),
      samples(settings.get("do_sample", false)),
      most_(length_of(settings, "max", INT64_MAX)),
      least_(length_of(settings, "min", 0)),
      prefix_(ids_in(settings, "forced_bos_token_id")) {
  constexpr int64_t usual_top_k = 50;
  constexpr int64_t widest_beam = 4096;
  refuse_what_reel_lacks(settings);
  options_.beam = settings.size("num_beams", 1);
  if (options_.beam > widest_beam) settings.refuse("num_beams");
  options_.length_penalty = settings.get("length_penalty", 1.0);
  options_.no_repeat_ngram = settings.get<int64_t>("no_repeat_ngram_size", 0);
  options_.repetition_penalty = settings.get("repetition_penalty", 1.0);
  options_.stopping = stopping_of(settings);
  options_.temperature = settings.get("temperature", 1.0);
  options_.top_k = settings.get("top_k", usual_top_k);
  options_.top_p = settings.get("top_p", 1.0);
}

void Generation::fill_in(search::Options& options, bool is_sampling) const {
  options.beam.set_default(options_.beam);
  options.length_penalty.set_default(options_.length_penalty);
  options.no_repeat_ngram.set_default(options_.no_repeat_ngram);
  options.repetition_penalty.set_default(options_.repetition_penalty);
  options.stopping.set_default(options_.stopping);
  if (!is_sampling) return;
  options.temperature.set_default(options_.temperature);
  options.top_k.set_default(options_.top_k);
  options.top_p.set_default(options_.top_p);
}

search::Sentence Generation::sentence_after(std::vector<int64_t> prompt) const {
  const auto new_tokens = [&](Length length) {
    return length.tokens - (length.counts_prompt ? std::ssize(prompt) : 0);
  };
  search::Sentence sentence{.max_length = std::max<int64_t>(new_tokens(most_), 1), .min_length = new_tokens(least_)};
  if (prompt.size() == 1) sentence.prefix = prefix_;  // transformers forces it at position 1 alone
  sentence.prompt = std::move(prompt);
  return sentence;
}

}  // namespace reel::pretrained
