#pragma once

#include <functional>
#include <nlohmann/json.hpp>

namespace bench {

/// Runs `work` on this thread alone, but cut up as for `reel::num_threads()`. Returns {"serial": seconds, "regions":
/// [region][share][chunk] in seconds}, for critical_path.py.
nlohmann::json time_regions(const std::function<void()>& work);

}  // namespace bench
