#pragma once

#include <reel/core/safetensors.h>

#include <string_view>

namespace reel::safetensors {

using Metadata = std::map<std::string, std::string>;

std::string encode(const NamedTensors& tensors, Metadata metadata);

/// `source` names the bytes in errors.
NamedTensors decode(std::string_view bytes, const std::string& source);

}  // namespace reel::safetensors
