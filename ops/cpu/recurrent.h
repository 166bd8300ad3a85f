#pragma once

#include <reel/core/tensor.h>

#include <span>

namespace reel::kernels {

/// The kernels are for the first two.
enum class Cell { lstm, gru, tanh, relu };

constexpr int64_t gate_count(Cell cell) { return cell == Cell::lstm ? 4 : cell == Cell::gru ? 3 : 1; }

/// A cell run over packed steps: step t continues the first `sizes[t]` rows of the step before. A GRU has no c.
struct Recurrence {
  Cell cell;
  std::span<const int64_t> sizes;
  Tensor h0, c0;  ///< [batch, hidden]
  Tensor weight;  ///< [gates * hidden, hidden]
  Tensor bias;    ///< [gates * hidden], of a GRU alone
};

/// One row for each row of each step.
struct RecurrenceTrace {
  Tensor h, c;   ///< [rows, hidden]
  Tensor gates;  ///< [rows, 4 * hidden]: i, f, g, o; or r, z, the hidden state's term in n, and n
};

/// from_x [rows, gates * hidden], contiguous, is the inputs' affine map into the gates.
RecurrenceTrace recurrence(const Recurrence& r, const Tensor& from_x);

struct RecurrenceGradients {
  Tensor from_x, from_h;  ///< [rows, gates * hidden]: of the two affine maps into the gates
  Tensor previous_h;      ///< [rows, hidden]: the state that each row started from
};

/// Takes the gradients of the trace's h and c. Adds those of the initial state to `d_h0` and `d_c0`, where defined.
RecurrenceGradients recurrence_gradient(const Recurrence& r, const RecurrenceTrace& trace, const Tensor& d_h,
                                        const Tensor& d_c, const Tensor& d_h0, const Tensor& d_c0);

}  // namespace reel::kernels
