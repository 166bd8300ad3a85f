#pragma once

#include <reel/core/random.h>
#include <reel/models/text/tokenizer.h>

namespace reel::text {

/// Lines of at most `bytes` in all, in their order; or all the lines, if they fit. Each draws a lot by its number, so
/// no order or period of the lines biases the choice, and the same lines always give the same sample.
inline std::vector<std::string> sample(const Lines& lines, size_t bytes) {
  std::vector<std::pair<uint64_t, std::string>> taken;
  uint64_t greatest_lot = UINT64_MAX;
  size_t total = 0;
  for (int64_t i = 0; i < lines.count; ++i) {
    const uint64_t lot = Generator(i)();
    if (lot > greatest_lot) continue;
    total += taken.emplace_back(lot, lines.line(i)).second.size();
    while (total > bytes && taken.size() > 1) {
      // A quarter of the lines go, but never the last.
      uint64_t least_lot = greatest_lot;
      for (const auto& [own_lot, line] : taken) least_lot = std::min(least_lot, own_lot);
      greatest_lot = std::max(greatest_lot - greatest_lot / 4, least_lot);
      std::erase_if(taken, [&](const auto& entry) { return entry.first > greatest_lot; });
      total = 0;
      for (const auto& [own_lot, line] : taken) total += line.size();
    }
  }
  std::vector<std::string> result;
  result.reserve(taken.size());
  for (auto& [lot, line] : taken) result.push_back(std::move(line));
  return result;
}

}  // namespace reel::text
