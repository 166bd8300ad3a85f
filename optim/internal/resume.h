#pragma once

#include <reel/optim/internal/checkpoint.h>

namespace reel::optim {

/// Loads the checkpoint at `path` into the parameters, the optimizer and `task.state`, and returns the rest of its run.
/// If that run had other `settings`, another optimizer, learning rate or task, it throws and changes nothing. Every
/// rank must call it.
RunState resume_run(const std::string& path, const std::map<std::string, std::string>& settings,
                    const ParameterStore& params, Optimizer& optimizer, const Task<detail::LazyLoss>& task,
                    const FitOptions& options);

}  // namespace reel::optim
