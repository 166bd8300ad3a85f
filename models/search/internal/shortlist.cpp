#include <reel/core/creation.h>
#include <reel/models/search/internal/shortlist.h>
#include <reel/ops/index.h>
#include <reel/ops/sort.h>

#include <algorithm>
#include <numeric>

namespace reel::search {

Shortlist::Shortlist(const Prediction& prediction, const std::vector<Extension>& rows, std::vector<Ids> barred,
                     int64_t group, int64_t count)
    : prediction_(prediction),
      rows_(rows),
      barred_(std::move(barred)),
      group_(group),
      count_(count),
      lists_(rows.size()) {
  constexpr int64_t first_width = 8;
  constexpr int64_t widening = 4;
  int64_t most_barred = 0;
  for (const Ids& tokens : barred_) most_barred = std::max(most_barred, std::ssize(tokens));
  const int64_t enough = std::min(count + most_barred, prediction.log_probs.size(1));

  Ids short_rows(rows.size());
  std::iota(short_rows.begin(), short_rows.end(), 0);
  for (int64_t width = first_width + most_barred; !short_rows.empty(); width *= widening) {
    list_tokens(short_rows, std::min(width, enough));
    short_rows = width < enough ? rows_to_lengthen() : Ids();
  }
}

std::vector<Extension> Shortlist::best(int64_t sentence) const {
  std::vector<Extension> found;
  for (int64_t row = sentence * group_; row < (sentence + 1) * group_; ++row) {
    found.insert(found.end(), lists_[row].allowed.begin(), lists_[row].allowed.end());
  }
  std::stable_sort(found.begin(), found.end(),
                   [](const Extension& a, const Extension& b) { return a.total > b.total; });
  found.resize(std::min(std::ssize(found), count_));
  return found;
}

void Shortlist::list_tokens(const Ids& rows, int64_t width) {
  const Tensor& all = prediction_.log_probs;
  const Tensor scores = rows.size() == rows_.size() ? all : index_select(all, 0, tensor(rows));
  const Ranked top = prediction_.logits ? topk_log_softmax(scores, width) : topk(scores, width);
  const std::vector<double> log_probs = log_probs_in(top.values);
  const Ids tokens = top.indices.to_vector<int64_t>();
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    const int64_t row = rows[i];
    List& list = lists_[row];
    list.allowed.clear();
    for (int64_t at = i * width; at < (i + 1) * width; ++at) {
      list.last_total = rows_[row].total + log_probs[at];
      const bool is_allowed = list.last_total > impossible && std::ranges::count(barred_[row], tokens[at]) == 0;
      if (is_allowed) list.allowed.push_back({row, tokens[at], list.last_total});
    }
  }
}

Ids Shortlist::rows_to_lengthen() const {
  Ids rows;
  for (int64_t sentence = 0; sentence < std::ssize(rows_) / group_; ++sentence) {
    const std::vector<Extension> found = best(sentence);
    const double worst = std::ssize(found) < count_ ? impossible : found.back().total;
    for (int64_t row = sentence * group_; row < (sentence + 1) * group_; ++row) {
      if (lists_[row].last_total > impossible && lists_[row].last_total >= worst) rows.push_back(row);
    }
  }
  return rows;
}

}  // namespace reel::search
