#pragma once

#include <reel/core/function_ref.h>
#include <reel/core/internal/file_streams.h>
#include <reel/core/safetensors.h>

#include <optional>
#include <string_view>

namespace reel::safetensors {

using Metadata = std::map<std::string, std::string>;

/// The dtypes of a file that Reel lacks, and widens: the floats to f32, and the integers to i64.
enum class Narrow { none, f16, bf16, i8, u8, i16, u16, i32, u32 };

/// Bytes that lie in memory, or in a file from which they are read only when they are needed.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::string_view memory) : memory_(memory.data()), size_(std::ssize(memory)) {}
  explicit Bytes(std::shared_ptr<const FileReader> file) : file_(std::move(file)), size_(file_->size()) {}

  int64_t size() const { return size_; }
  Bytes part(int64_t offset, int64_t size) const;
  void copy_to(void* out) const;

  /// Passes the bytes to `take` in order. Each piece but the last is a multiple of 8 bytes long.
  void for_each_piece(detail::FunctionRef<void(std::string_view)> take) const;

 private:
  const char* memory_ = nullptr;
  std::shared_ptr<const FileReader> file_;
  int64_t offset_ = 0;
  int64_t size_ = 0;
};

/// Of a weight in int8 or int4, whose bytes are its panels.
struct Quantization {
  Precision precision;
  bool is_transposed;  ///< its shape is [inputs, outputs]
};

/// A tensor as it lies in a file.
struct Stored {
  DType dtype;
  Shape shape;
  Bytes bytes;
  Narrow narrow = Narrow::none;
  std::string fault{};  ///< why it cannot be read, if it cannot. Such a tensor can still be passed over
  Tensor owner{};       ///< of the bytes, if they are a tensor's
  std::optional<Quantization> quantization{};

  /// Points into `x`, or into a contiguous copy. An encoded weight keeps its precision.
  static Stored of(const Tensor& x);

  Tensor tensor() const;

  bool has_same_values(const Stored& other) const;

  /// `x` must have the same shape.
  void copy_to(const Tensor& x) const;

 private:
  void copy_from_panels(const Tensor& x) const;
  void copy_to_encoded(const Tensor& x) const;
};

/// How `Stored::of` would give `x`, but with no bytes: only their size.
struct Outline {
  Narrow narrow;
  std::optional<Quantization> quantization;
  int64_t size;
};
Outline outline_of(const Tensor& x);

/// Of the panels of a weight of that shape.
int64_t quantized_size(const Shape& shape, Quantization quantization);

/// Of one element, in bytes.
int64_t stored_size(DType dtype, Narrow narrow);

/// A decoded file. It keeps the file open, or points into the bytes that it was decoded from.
struct Contents {
  std::map<std::string, Stored> stored;
  Metadata metadata;

  NamedTensors tensors() const;
};

/// Hands a file's bytes to `write`, a tensor at a time. The checksum covers the tensors, and the metadata whose key
/// starts with "reel.".
void encode(const NamedTensors& tensors, Metadata metadata, detail::FunctionRef<void(std::string_view)> write);
std::string encode(const NamedTensors& tensors, const Metadata& metadata);
void save(const NamedTensors& tensors, const Metadata& metadata, const std::string& path);

/// Checks the header, and then the rest. `source` names the bytes in errors.
Contents decode(const Bytes& bytes, const std::string& source);
Contents open(const std::string& path);

}  // namespace reel::safetensors
