#pragma once

#include <reel/models/seq2seq/translator.h>

#include <algorithm>
#include <nlohmann/json_fwd.hpp>

// What holds for a configuration of either architecture.
namespace reel::seq2seq {

template <class T>
std::string name_of(const std::map<std::string, T>& names, const T& value) {
  return std::ranges::find_if(names, [&](const auto& entry) { return entry.second == value; })->first;
}

[[noreturn]] inline void refuse_setting(const std::string& name) {
  throw Error("config.json has the setting \"{}\", which this Reel does not know; a later one may", name);
}

/// Throws at a key that `known` lacks, since a model would run wrongly without it.
void check_keys(const nlohmann::ordered_json& json, const nlohmann::ordered_json& known);

template <class T>
T named(const std::map<std::string, T>& names, const std::string& name) {
  const auto found = names.find(name);
  if (found == names.end()) refuse_setting(name);
  return found->second;
}

/// As config.json has it, without the sizes of the vocabularies.
nlohmann::ordered_json to_json(const Config& config);

/// A setting that is absent has its default, so that a new one stops no stored model from opening.
Config config_from(const nlohmann::ordered_json& json);

/// The same, with each value as text.
std::map<std::string, std::string> settings_of(const Config& config);

Config with_vocabularies(Config config, int64_t source, int64_t target);

detail::Model make_model(const Scope& scope, const Config& config);

/// No model of these sizes has fewer. It is a real number, which damaged sizes cannot overflow.
double least_weights(const Config& config);

/// Throws for a model too large to train on this machine, before anything is allocated.
void check_size(const Config& config);

bool attends(const Config& config);

/// About how much memory a search takes for one source, with `rows` outputs of up to `length` tokens.
int64_t bytes_to_decode(const Config& config, int64_t positions, int64_t length, int64_t rows);

}  // namespace reel::seq2seq
