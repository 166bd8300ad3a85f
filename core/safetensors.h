#pragma once

#include <reel/core/parameters.h>
#include <reel/core/tensor.h>

#include <map>
#include <span>
#include <string>
#include <vector>

// Tensors and parameters in safetensors files, which PyTorch reads and writes too. Reel's files carry a format version
// and a checksum, and are written atomically. 16-bit floats are read as f32.
namespace reel {

using NamedTensors = std::map<std::string, Tensor>;

void save_tensors(const NamedTensors& tensors, const std::string& path);
NamedTensors load_tensors(const std::string& path);

struct LoadOptions {
  std::vector<std::string> allow_missing{};  ///< prefixes of parameters that the file may lack
  std::vector<std::string> allow_extra{};    ///< prefixes of the file's tensors that the model may lack
};

void save(const ParameterStore& params, const std::string& path);

/// Converts between f32 and f64, and finds a tied parameter under any of its names. If any tensors are missing, extra
/// or of the wrong shape, the error lists them all and nothing is changed. A missing parameter that `allow_missing`
/// covers keeps its values; if it has none yet (`.initialize = false`), its initializer runs.
void load(ParameterStore& params, const std::string& path, const LoadOptions& options = {});
void load(ParameterStore& params, std::span<const std::byte> bytes, const LoadOptions& options = {});
void load(ParameterStore& params, const NamedTensors& tensors, const LoadOptions& options = {});

}  // namespace reel
