#pragma once

#include <reel/core/dtype.h>

// The inner loops of the reductions of floats, on one thread. They compute in f64.
namespace reel::kernels {

enum class Fold { sum, sum_of_sizes, sum_of_squares, product, max, min };

/// The fold that joins the partial results of another.
constexpr Fold merging(Fold fold) {
  return fold == Fold::sum_of_sizes || fold == Fold::sum_of_squares ? Fold::sum : fold;
}

/// A matrix of f32 or f64, whose rows are `stride` apart.
struct FoldedMatrix {
  DType dtype;
  const void* data;
  int64_t rows;
  int64_t columns;
  int64_t stride;
};

/// Gives a result for each row.
void fold_each_row(Fold fold, const FoldedMatrix& x, double* results);

constexpr int64_t most_folded_columns = 1024;

/// Gives a result for each column.
void fold_each_column(Fold fold, const FoldedMatrix& x, double* results);

}  // namespace reel::kernels
