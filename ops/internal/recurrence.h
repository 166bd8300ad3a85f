#pragma once

#include <reel/ops/cpu/recurrent.h>
#include <reel/ops/recurrent.h>

namespace reel {

/// The one op behind every LSTM, GRU and plain RNN, cell or sequence: it runs a cell over packed steps. Step t
/// continues the first `sizes[t]` rows of the step before, so the sizes never grow. Only an LSTM has a `c`.
///
/// x [sum of sizes, input], initial [batch, hidden] -> the state after every step [sum of sizes, hidden]
LSTMState recurrence(kernels::Cell cell, const Tensor& x, const std::vector<int64_t>& sizes, const LSTMState& initial,
                     const RecurrentWeights& weights);

}  // namespace reel
