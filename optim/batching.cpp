#include <reel/core/creation.h>
#include <reel/optim/batching.h>

#include <algorithm>
#include <numeric>

namespace reel::optim {

Sequences pad_sequences(const std::vector<std::vector<int64_t>>& rows, int64_t padding) {
  std::vector<int64_t> lengths(rows.size());
  std::vector<int64_t> ids;
  std::ranges::transform(rows, lengths.begin(), [](const auto& row) { return std::ssize(row); });
  const int64_t time = rows.empty() ? 0 : std::ranges::max(lengths);
  for (const auto& row : rows) {
    ids.insert(ids.end(), row.begin(), row.end());
    ids.insert(ids.end(), time - row.size(), padding);
  }
  return {tensor(ids, {std::ssize(rows), time}), tensor(lengths)};
}

std::vector<std::vector<int64_t>> batches_by_length(const std::vector<int64_t>& lengths, const BatchSize& size,
                                                    Generator* generator) {
  if (size.rows < 0 || size.tokens < 0 || (size.rows == 0 && size.tokens == 0)) {
    throw Error("batches_by_length: the batch size must be positive, not {} rows and {} tokens", size.rows,
                size.tokens);
  }
  std::vector<int64_t> order(lengths.size());
  std::iota(order.begin(), order.end(), 0);
  if (generator) std::shuffle(order.begin(), order.end(), *generator);
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return lengths[i]; });

  std::vector<std::vector<int64_t>> batches;
  for (int64_t i : order) {
    const int64_t rows = batches.empty() ? 0 : std::ssize(batches.back());
    if (rows == 0 || rows == size.rows || (size.tokens > 0 && (rows + 1) * lengths[i] > size.tokens)) {
      batches.emplace_back();
    }
    batches.back().push_back(i);
  }
  if (generator) std::shuffle(batches.begin(), batches.end(), *generator);
  return batches;
}

std::vector<std::vector<int64_t>> deal(const std::vector<int64_t>& rows, int count) {
  if (count < 1) throw Error("deal: the number of parts must be positive, not {}", count);
  std::vector<std::vector<int64_t>> parts(std::min<size_t>(count, rows.size()));
  for (size_t i = 0; i < rows.size(); ++i) parts[i % count].push_back(rows[i]);
  return parts;
}

}  // namespace reel::optim
