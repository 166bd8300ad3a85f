#pragma once

#include <reel/models/seq2seq/training.h>

#include <memory>

// From the options of a run to its optimizer.
namespace reel::seq2seq {

/// Throws unless the options name an optimizer and a weight decay that it can take.
void check_optimizer(const TrainOptions& options);

/// For a run of so many steps, with the options' defaults settled.
std::unique_ptr<optim::Optimizer> make_optimizer(const ParameterStore& params, int64_t steps,
                                                 const TrainOptions& options);

}  // namespace reel::seq2seq
