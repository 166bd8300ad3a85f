#pragma once

#include <reel/core/tensor.h>

#include <string>
#include <string_view>
#include <vector>

// The processes that train one model together. Under an `MPIGuard`, this thread is one of several ranks, and anywhere
// else it is rank 0 of 1. All the ranks make the same calls of `all_sum` and `all_gather`, in the same order.
namespace reel::optim {

int rank();
int num_ranks();

/// The sum of every rank's `x`, which holds floats. It has the same bits on each, and no gradient.
Tensor all_sum(const Tensor& x);

/// Every rank's bytes, in the order of the ranks.
std::vector<std::string> all_gather(std::string_view bytes);

}  // namespace reel::optim
