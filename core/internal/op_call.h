#pragma once

#include <reel/core/tensor.h>

#include <array>
#include <concepts>
#include <utility>

namespace reel {

/// Marks a call of one of Reel's ops, until the end of the scope. An Error that is thrown meanwhile names the
/// parameters among the operands, and the user's line.
class OpCall {
 public:
  template <std::same_as<Tensor>... Tensors>
  [[nodiscard]] explicit OpCall(const Tensors&... operands) : operands_{&operands...} {}
  [[nodiscard]] OpCall(const Tensor* a, const Tensor* b) : operands_{a, b} {}  ///< either may be null
  [[nodiscard]] explicit OpCall(const TensorList& operands) : list_(&operands) {}
  OpCall(const OpCall&) = delete;
  OpCall& operator=(const OpCall&) = delete;
  ~OpCall() { innermost = outer_; }

  /// How many of Reel's op calls this thread is inside. It is 0 when a user's op is recorded.
  static int depth() {
    int count = 0;
    for (const OpCall* call = innermost; call; call = call->outer_) ++count;
    return count;
  }

 private:
  friend std::string detail::with_op_call(std::string message);

  static inline constinit thread_local const OpCall* innermost = nullptr;

  std::array<const Tensor*, 5> operands_{};
  const TensorList* list_ = nullptr;
  const OpCall* outer_ = std::exchange(innermost, this);
};

}  // namespace reel
