#include <reel/core/creation.h>
#include <reel/nn/internal/lengths.h>
#include <reel/nn/packed_rows.h>
#include <reel/ops/index.h>
#include <reel/ops/slice.h>

namespace reel::nn {

PackedRows::PackedRows(const Tensor& x, const Tensor& given) : rows(x), lengths(given), shape_(x.shape()) {
  if (x.dim() != 3) return;
  if (!given.defined()) lengths = full({x.size(0)}, static_cast<double>(x.size(1)), DType::i64);
  positions_ = flatten(nonzero(flatten(real_positions("Transformer", x, lengths))));
  rows = flatten(x, 0, 1);
  if (positions_.numel() < rows.size(0)) rows = index_select(rows, 0, positions_);
}

Masking PackedRows::masking(Masking of_padded) const {
  of_padded.lengths = lengths;
  for (Tensor* x : {&of_padded.mask, &of_padded.bias}) {
    if (!x->defined() || !positions_.defined() || lengths.numel() == 0) continue;
    for (int64_t dim = std::max<int64_t>(x->dim() - 2, 0); dim < x->dim(); ++dim) {
      if (x->size(dim) == shape_[1]) *x = slice(*x, dim, 0, max(lengths).item<int64_t>());
    }
  }
  return of_padded;
}

Tensor PackedRows::padded(const Tensor& y) const {
  if (y.numel() == shape_.numel()) return reshape(y, shape_);
  return reshape(index_add(zeros({shape_[0] * shape_[1], shape_[2]}, y.type()), 0, positions_, y), shape_);
}

}  // namespace reel::nn
