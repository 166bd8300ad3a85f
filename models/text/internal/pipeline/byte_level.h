#pragma once

#include <string>
#include <string_view>

// GPT-2 spells each byte as a printable character, such as Ġ for a space (Radford et al. 2019).
namespace reel::text::pipeline {

std::string spelled_bytes(std::string_view bytes);

/// A token with any character outside that alphabet stands for itself. `token` is valid UTF-8.
std::string bytes_spelled_by(std::string_view token);

}  // namespace reel::text::pipeline
