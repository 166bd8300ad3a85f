#pragma once

#include <reel/core/parameters.h>
#include <reel/core/tensor.h>

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

// Tensors and parameters in safetensors files, which PyTorch reads and writes too. Reel's files carry a format version
// and a checksum, and are written atomically. 16-bit floats are read as f32, and narrow integers as i64. An encoded
// weight is saved in its own precision; PyTorch cannot use those in int8 and int4.
namespace reel {
namespace detail {
struct StoredTensor;
}

using NamedTensors = std::map<std::string, Tensor>;

void save_tensors(const NamedTensors& tensors, const std::string& path);
NamedTensors load_tensors(const std::string& path);

struct LoadOptions {
  std::vector<std::string> allow_missing{};  ///< prefixes of parameters that the file may lack
  std::vector<std::string> allow_extra{};    ///< prefixes of the file's tensors that the model may lack
};

/// These take a whole ParameterStore, or one Scope of it. A file's names leave out the scope's own path, so what
/// `save(root / "encoder", path)` writes loads under any other.
void save(const Scope& params, const std::string& path);

/// Converts between f32 and f64, and finds a tied parameter under any of its names. If any tensors are missing, extra
/// or of the wrong shape, the error lists them all and nothing is changed. A missing parameter that `allow_missing`
/// covers keeps its values; if it has none yet (`.initialize = false`), its initializer runs.
void load(const Scope& params, const std::string& path, const LoadOptions& options = {});
void load(const Scope& params, std::span<const std::byte> bytes, const LoadOptions& options = {});
void load(const Scope& params, const NamedTensors& tensors, const LoadOptions& options = {});

/// The tensors of one or more files, such as a model's shards. Each is read only when it is needed, so that a
/// checkpoint can be renamed, pruned and loaded with no second copy in memory. The files stay open.
class TensorFiles {
 public:
  TensorFiles() = default;
  explicit TensorFiles(const std::vector<std::string>& paths);

  std::vector<std::string> names() const;
  bool contains(const std::string& name) const;
  Shape shape(const std::string& name) const;
  Tensor read(const std::string& name) const;
  bool are_equal(const std::string& a, const std::string& b) const;

  // These change the list, and not the files. The first two do nothing if there is no such tensor.
  void rename(const std::string& name, const std::string& new_name);
  void erase(const std::string& name);
  void set(const std::string& name, const Tensor& x);

 private:
  friend void load(const Scope& params, const TensorFiles& tensors, const LoadOptions& options);

  const detail::StoredTensor& at(const std::string& name) const;

  std::map<std::string, std::shared_ptr<const detail::StoredTensor>> tensors_;
};

void load(const Scope& params, const TensorFiles& tensors, const LoadOptions& options = {});

}  // namespace reel
