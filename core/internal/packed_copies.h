#pragma once

#include <reel/core/tensor.h>

#include <vector>

namespace reel::detail {

/// Copies of a parameter in the layouts that kernels read. A copy never changes. Any thread may call these.
class PackedCopies {
 public:
  struct Key {
    const void* kernel;
    const void* first;  ///< the view's first element
    int64_t rows, columns, leading;
    bool transposed;
    bool operator==(const Key&) const = default;
  };

  /// The copy of one view for one kernel, or an undefined tensor. `version` is the storage's: a new one drops every
  /// copy.
  Tensor find(const Key& key, uint64_t version);

  /// Keeps a copy that `find` lacked.
  void add(const Key& key, uint64_t version, const Tensor& packed);

  void clear();

 private:
  struct Copy {
    Key key;
    Tensor packed;
  };

  uint64_t version_ = 0;
  std::vector<Copy> copies_;
};

}  // namespace reel::detail
