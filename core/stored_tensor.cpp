// A tensor as it lies in a file, to and from one in memory.
#include <reel/core/cpu/basic.h>
#include <reel/core/cpu/encoded.h>
#include <reel/core/creation.h>
#include <reel/core/internal/precision.h>
#include <reel/core/internal/safetensors_format.h>
#include <reel/core/internal/view.h>

#include <algorithm>
#include <cstring>

namespace reel::safetensors {
namespace {

using detail::Access;
using kernels::EncodedMatrix;

/// Fills `values` from as many elements of a narrow type.
void widen(const char* bytes, Narrow narrow, const Tensor& values) {
  if (is_floating(values.dtype())) return kernels::widen_halves(bytes, narrow == Narrow::bf16, values);
  const bool is_signed = narrow == Narrow::i8 || narrow == Narrow::i16 || narrow == Narrow::i32;
  kernels::widen_integers(bytes, stored_size(DType::i64, narrow), is_signed, values);
}

bool is_held_transposed(const Tensor& x) { return Access::storage(x).registration->is_transposed(); }

}  // namespace

int64_t quantized_size(const Shape& shape, Quantization quantization) {
  const kernels::PackedKernel<float>& kernel = kernels::quantized_kernel(quantization.precision);
  const int64_t outputs = shape[quantization.is_transposed ? 1 : 0];
  const int64_t inputs = shape[quantization.is_transposed ? 0 : 1];
  return (outputs + kernel.panel_columns - 1) / kernel.panel_columns * kernel.panel_size(inputs) *
         int64_t{sizeof(float)};
}

Outline outline_of(const Tensor& x) {
  const std::optional<Precision> encoding = encoding_of(x);
  if (encoding == Precision::bf16) return {Narrow::bf16, {}, 2 * x.numel()};
  const bool is_whole =
      encoding && Access::offset(x) == 0 && x.is_contiguous() && x.shape() == Access::storage(x).registration->shape;
  if (!is_whole || !is_quantized(*encoding)) return {Narrow::none, {}, x.numel() * element_size(x.dtype())};
  const Quantization quantization{*encoding, is_held_transposed(x)};
  return {Narrow::none, quantization, quantized_size(x.shape(), quantization)};
}

Bytes Bytes::part(int64_t offset, int64_t size) const {
  Bytes part = *this;
  part.offset_ += offset;
  part.size_ = size;
  return part;
}

void Bytes::copy_to(void* out) const {
  if (file_) return file_->read(offset_, {static_cast<char*>(out), static_cast<size_t>(size_)});
  if (size_ > 0) std::memmove(out, memory_ + offset_, size_);
}

void Bytes::for_each_piece(detail::FunctionRef<void(std::string_view)> take) const {
  constexpr int64_t longest = 1 << 18;  // small enough to stay in the CPU's cache until `take` reads it
  std::string buffer;
  for (int64_t at = 0; at < size_; at += longest) {
    const size_t size = std::min(longest, size_ - at);
    if (file_) {
      buffer.resize(size);
      file_->read(offset_ + at, buffer);
    }
    take({file_ ? buffer.data() : memory_ + offset_ + at, size});
  }
}

Stored Stored::of(const Tensor& x) {
  const Outline outline = outline_of(x);
  Stored stored{x.dtype(), x.shape(), {}, outline.narrow, {}, x, outline.quantization};
  const char* first = nullptr;
  if (outline.quantization) {
    first = EncodedMatrix::of(x)->bytes().data();
  } else {
    stored.owner = encoding_of(x) ? decoded(x) : kernels::dense(x);
    if (outline.narrow == Narrow::bf16) kernels::keep_upper_halves(stored.owner);
    first = reinterpret_cast<const char*>(Access::bytes(stored.owner));
  }
  stored.bytes = std::string_view(first, outline.size);
  return stored;
}

Tensor Stored::tensor() const {
  if (!fault.empty()) throw Error("{}", fault);
  Tensor x = empty(shape, dtype);
  copy_to(x);
  return x;
}

bool Stored::has_same_values(const Stored& other) const {
  if (shape != other.shape) return false;
  if (dtype != other.dtype || narrow != other.narrow || quantization || other.quantization) {
    return tensor().to_vector<double>() == other.tensor().to_vector<double>();
  }
  bool is_same = bytes.size() == other.bytes.size();
  int64_t at = 0;
  std::string others;
  bytes.for_each_piece([&](std::string_view piece) {
    if (!is_same) return;
    others.resize(piece.size());
    other.bytes.part(at, std::ssize(piece)).copy_to(others.data());
    is_same = piece == others;
    at += std::ssize(piece);
  });
  return is_same;
}

void Stored::copy_to(const Tensor& x) const {
  if (!fault.empty()) throw Error("{}", fault);
  if (quantization) return copy_from_panels(x);
  if (encoding_of(x)) return copy_to_encoded(x);
  if (!x.is_contiguous()) return x.assign(tensor());
  if (x.dtype() == dtype && narrow == Narrow::none) return bytes.copy_to(detail::Access::mutable_bytes(x));
  int64_t done = 0;  // elements
  bytes.for_each_piece([&](std::string_view piece) {
    const int64_t count = std::ssize(piece) / stored_size(dtype, narrow);
    const Tensor part = view::strided(x, {count}, {1}, done);
    const Tensor values = x.dtype() == dtype ? part : empty({count}, dtype);
    if (narrow == Narrow::none) {
      Bytes(piece).copy_to(detail::Access::mutable_bytes(values));
    } else {
      widen(piece.data(), narrow, values);
    }
    if (x.dtype() != dtype) kernels::copy(values, part);
    done += count;
  });
}

void Stored::copy_to_encoded(const Tensor& x) const {
  EncodedMatrix& matrix = *EncodedMatrix::of(x);
  if (is_held_transposed(x) || shape != Access::storage(x).registration->shape || !x.is_contiguous()) {
    return x.assign(tensor());
  }
  detail::prepare_write(x, true);
  Access::storage(x).count_write();
  const int64_t row_size = matrix.inputs() * stored_size(dtype, narrow);
  const int64_t step = EncodedMatrix::rows_at_once(matrix.inputs());
  for (int64_t first = 0; first < matrix.outputs(); first += step) {
    const int64_t count = std::min(step, matrix.outputs() - first);
    const Stored rows{dtype, {count, matrix.inputs()}, bytes.part(first * row_size, count * row_size), narrow};
    matrix.encode(rows.tensor(), first);
  }
}

void Stored::copy_from_panels(const Tensor& x) const {
  const auto [precision, is_transposed] = quantization.value();
  const std::optional<Quantization> wanted = outline_of(x).quantization;
  if (wanted && wanted->precision == precision && wanted->is_transposed == is_transposed) {
    detail::prepare_write(x, true);
    Access::storage(x).count_write();
    return bytes.copy_to(EncodedMatrix::of(x)->bytes().data());
  }
  kernels::WeightArena arena;
  const EncodedMatrix matrix(precision, shape[is_transposed ? 1 : 0], shape[is_transposed ? 0 : 1], arena);
  bytes.copy_to(matrix.bytes().data());
  const Tensor rows = matrix.decode(0, matrix.outputs());
  x.assign(is_transposed ? view::transposed(rows) : rows);
}

}  // namespace reel::safetensors
