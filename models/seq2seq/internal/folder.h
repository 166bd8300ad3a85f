#pragma once

#include <reel/models/seq2seq/translator.h>

#include <array>

namespace reel::seq2seq {

inline constexpr auto config_file = "config.json", weights_file = "model.safetensors";

/// The configuration is saved last, so a folder that has it has them all.
inline constexpr std::array model_files{config_file, weights_file, "source.tokenizer", "target.tokenizer"};

inline std::map<std::string, Precision> precision_names() {
  return {{"f32", Precision::f32}, {"bf16", Precision::bf16}, {"int8", Precision::int8}, {"int4", Precision::int4}};
}

/// Of the files that hold a folder's weights.
std::string checksum_of_weights_in(const std::string& folder);

uint64_t checksum(std::string_view bytes, uint64_t so_far = 0);

}  // namespace reel::seq2seq
