#pragma once

#include <reel/models/seq2seq/translator.h>

#include <array>

namespace reel::seq2seq {

inline constexpr auto config_file = "config.json";
inline constexpr auto weights_file = "model.safetensors";

/// The configuration is saved last, so a folder that has it has them all.
inline constexpr std::array model_files{config_file, weights_file, "source.tokenizer", "target.tokenizer"};

/// Throws at a setting that is not among `known`, since a model would run wrongly without it.
void check_known(const Settings& settings, std::string_view known);

bool is_from_hugging_face(const std::string& folder);

uint64_t checksum(std::string_view bytes, uint64_t so_far = 0);

}  // namespace reel::seq2seq
