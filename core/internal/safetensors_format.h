#pragma once

#include <reel/core/safetensors.h>

#include <string_view>

namespace reel::safetensors {

using Metadata = std::map<std::string, std::string>;

struct Contents {
  NamedTensors tensors;
  Metadata metadata;
};

/// The checksum covers the tensors, and the metadata whose key starts with "reel.".
std::string encode(const NamedTensors& tensors, Metadata metadata);

/// `source` names the bytes in errors.
Contents decode(std::string_view bytes, const std::string& source);

}  // namespace reel::safetensors
