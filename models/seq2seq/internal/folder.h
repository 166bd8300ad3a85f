#pragma once

#include <reel/models/seq2seq/translator.h>

#include <algorithm>
#include <array>

namespace reel::seq2seq {

inline constexpr auto config_file = "config.json", weights_file = "model.safetensors";

/// The configuration is saved last, so a folder that has it has them all.
inline constexpr std::array model_files{config_file, weights_file, "source.tokenizer", "target.tokenizer"};

template <class T>
std::string name_of(const std::map<std::string, T>& names, const T& value) {
  return std::ranges::find_if(names, [&](const auto& entry) { return entry.second == value; })->first;
}

/// Each field of the model's configuration, as config.json has it.
std::map<std::string, std::string> settings_of(const Config& config);

uint64_t checksum(std::string_view bytes, uint64_t so_far = 0);

}  // namespace reel::seq2seq
