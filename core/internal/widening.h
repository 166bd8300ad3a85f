#pragma once

#include <reel/core/internal/storage.h>
#include <reel/core/tensor.h>

#include <mutex>
#include <span>
#include <unordered_map>
#include <unordered_set>

namespace reel::detail {

/// While it lives, this thread computes in f64 alone, which lets gradcheck take an f32 model. An f32 tensor reports its
/// dtype as f64, and ops read and write an f64 copy of its storage, so the tensor itself is left unchanged. New tensors
/// are f64.
///
/// A user's kernel that asks for floats gets an f32 copy in turn. Its op is then too coarse for finite differences.
class Widening {
 public:
  Widening();
  Widening(const Widening&) = delete;
  Widening& operator=(const Widening&) = delete;
  ~Widening();

  /// This thread's widening, or null. A pool thread uses that of the thread whose job it is running.
  static inline constinit thread_local Widening* current = nullptr;

  /// The storage with the elements of the float tensor `x` as doubles.
  Storage& wide(const Tensor& x);

  /// The first element of the float tensor `x`, in a copy of its storage as floats.
  float* narrow(const Tensor& x, bool is_written);

  void note_narrow_read(const Tensor& x);

  /// Whether the op that has just made `outputs` from `inputs` computed in f32. Clears the noted reads.
  bool has_op_narrowed(TensorList inputs, std::span<const Tensor> outputs);

  /// Whether anything has been read as floats since the last call of this or `has_op_narrowed`.
  bool take_narrow_reads();

  /// Drops the copies of tensors that nothing else holds any more.
  void collect();

 private:
  struct Copies {
    Tensor original;              ///< the whole storage
    StorageRef wide{};            ///< as doubles
    StorageRef narrow{};          ///< as floats, once a kernel has asked for them
    uint64_t narrow_version = 0;  ///< of `wide`, when `narrow` was last equal to it
    bool is_narrow_newer = false;
    bool was_written_narrow = false;
  };

  Copies& copies_of(const Tensor& x);

  Widening* outer_;
  std::mutex mutex_;
  std::unordered_map<const Storage*, Copies> copies_;
  std::unordered_set<uint64_t> narrow_reads_;  // ids of storages
  std::atomic<int64_t> newer_narrow_copies_ = 0;
};

}  // namespace reel::detail
