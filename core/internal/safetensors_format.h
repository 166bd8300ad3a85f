#pragma once

#include <reel/core/safetensors.h>

#include <string_view>

namespace reel::safetensors {

using Metadata = std::map<std::string, std::string>;

/// The 16-bit floats, which are read as f32.
enum class Half { none, f16, bf16 };

/// A tensor as it lies in a file.
struct Stored {
  DType dtype;
  Shape shape;
  std::string_view bytes;
  Half half = Half::none;

  /// `x` is contiguous, and must outlive it.
  static Stored of(const Tensor& x);

  Tensor tensor() const;

  /// `x` has this shape.
  void copy_to(const Tensor& x) const;
};

/// It points into the bytes that it was decoded from.
struct Contents {
  std::map<std::string, Stored> stored;
  Metadata metadata;

  NamedTensors tensors() const;
};

/// The checksum covers the tensors, and the metadata whose key starts with "reel.".
std::string encode(const NamedTensors& tensors, Metadata metadata);

/// `source` names the bytes in errors.
Contents decode(std::string_view bytes, const std::string& source);

}  // namespace reel::safetensors
