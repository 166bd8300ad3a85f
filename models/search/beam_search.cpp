#include <reel/core/creation.h>
#include <reel/models/search/beam_search.h>
#include <reel/models/search/internal/rules.h>
#include <reel/ops/index.h>
#include <reel/ops/slice.h>
#include <reel/ops/sort.h>

#include <algorithm>
#include <numeric>

namespace reel::search {
namespace {

using Ids = std::vector<int64_t>;

/// A row of one step, and a token to follow it.
struct Extension {
  int64_t row;
  int64_t token;
  double total;  ///< the log-probability of the whole hypothesis
};

/// The rows of one step, each as the extension that made it, and where they then looked.
struct Step {
  std::vector<Extension> rows;
  Tensor attention{};
};

Ids column(const std::vector<Extension>& rows, int64_t Extension::*field) {
  Ids values(rows.size());
  std::ranges::transform(rows, values.begin(), field);
  return values;
}

/// The tokens that led to a row of the latest step and, if asked, the attention at each step up to that one.
Ids trace(const std::vector<Step>& steps, int64_t row, std::vector<Tensor>* attention = nullptr) {
  Ids ids(steps.size() - 1);
  for (size_t t = steps.size(); t-- > 0; row = steps[t].rows[row].row) {
    if (t > 0) ids[t - 1] = steps[t].rows[row].token;
    if (attention && steps[t].attention.defined())
      attention->insert(attention->begin(), select(steps[t].attention, 0, row));
  }
  return ids;
}

/// Finds each sentence's best extensions among the likeliest few tokens after each row. A row's list is lengthened only
/// while its last entry is among the best, so the work grows with the beam, and not with its square.
class Shortlist {
 public:
  /// A sentence has `group` rows.
  Shortlist(const Prediction& prediction, const std::vector<Step>& steps, const Ids& banned, int64_t group,
            int64_t beam, int64_t ngram)
      : prediction_(prediction), rows_(steps.back().rows), group_(group), beam_(beam), lists_(rows_.size()) {
    int64_t most_barred = 0;
    for (int64_t row = 0; row < std::ssize(rows_); ++row) {
      Ids& barred = lists_[row].barred = ngram > 0 ? repeating_tokens(trace(steps, row), ngram) : Ids();
      barred.insert(barred.end(), banned.begin(), banned.end());
      most_barred = std::max(most_barred, std::ssize(barred));
    }
    Ids rows(rows_.size());
    std::iota(rows.begin(), rows.end(), 0);
    const int64_t enough = std::min(beam + most_barred, prediction.log_probs.size(1));
    for (int64_t width = first_width + most_barred; !rows.empty(); width *= widening) {
      list_tokens(rows, std::min(width, enough));
      rows = width < enough ? rows_to_lengthen() : Ids();
    }
  }

  /// Best first. Of equals, that of the earlier row comes first.
  std::vector<Extension> best(int64_t sentence) const {
    std::vector<Extension> found;
    for (int64_t row = sentence * group_; row < (sentence + 1) * group_; ++row) {
      found.insert(found.end(), lists_[row].allowed.begin(), lists_[row].allowed.end());
    }
    std::ranges::stable_sort(found, std::greater(), &Extension::total);
    found.resize(std::min(std::ssize(found), beam_));
    return found;
  }

 private:
  static constexpr int64_t first_width = 8, widening = 4;

  struct List {
    Ids barred;
    std::vector<Extension> allowed;
    double last_total = 0;  ///< no token that is not listed has more
  };

  void list_tokens(const Ids& rows, int64_t width) {
    const Tensor& all = prediction_.log_probs;
    const Tensor scores = rows.size() == rows_.size() ? all : index_select(all, 0, tensor(rows));
    const Ranked top = prediction_.logits ? topk_log_softmax(scores, width) : topk(scores, width);
    const std::vector<double> log_probs = log_probs_in(top.values);
    const Ids tokens = top.indices.to_vector<int64_t>();
    for (int64_t at = 0; int64_t row : rows) {
      List& list = lists_[row];
      list.allowed.clear();
      for (const int64_t end = at + width; at < end; ++at) {
        list.last_total = rows_[row].total + log_probs[at];
        const bool is_allowed = list.last_total > impossible && std::ranges::count(list.barred, tokens[at]) == 0;
        if (is_allowed) list.allowed.push_back({row, tokens[at], list.last_total});
      }
    }
  }

  Ids rows_to_lengthen() const {
    Ids rows;
    for (int64_t sentence = 0; sentence < std::ssize(rows_) / group_; ++sentence) {
      const std::vector<Extension> found = best(sentence);
      const double worst = std::ssize(found) < beam_ ? impossible : found.back().total;
      for (int64_t row = sentence * group_; row < (sentence + 1) * group_; ++row) {
        if (lists_[row].last_total > impossible && lists_[row].last_total >= worst) rows.push_back(row);
      }
    }
    return rows;
  }

  const Prediction& prediction_;
  const std::vector<Extension>& rows_;
  int64_t group_, beam_;
  std::vector<List> lists_;
};

/// The score that a hypothesis must beat to enter a sentence's list.
double bar(const std::vector<Hypothesis>& list, const Options& options) {
  return std::ssize(list) < options.n_best ? impossible : list.back().score;
}

/// Whether the last few tokens have come twice before.
bool ends_in_loop(const Ids& ids) {
  constexpr int64_t tokens_that_repeat = 5;
  return repeating_tokens(ids, tokens_that_repeat + 1).size() >= 2;
}

void offer(std::vector<Hypothesis>& list, const std::vector<Step>& steps, const Extension& last, bool is_end,
           const Sentence& sentence, const Options& options) {
  if (normalized(last.total, std::ssize(steps), options) <= bar(list, options)) return;
  std::vector<Tensor> attention;
  Ids ids = trace(steps, last.row, &attention);
  ids.push_back(last.token);
  Hypothesis hypothesis = finished(std::move(ids), last.total, attention, is_end, sentence, options);
  const auto place = std::ranges::upper_bound(list, hypothesis.score, std::greater(), &Hypothesis::score);
  list.insert(place, std::move(hypothesis));
  list.resize(std::min(std::ssize(list), options.n_best));
}

}  // namespace

std::vector<std::vector<Hypothesis>> detail::beam_search(const Decoder& decoder, const Request& request,
                                                         const Options& options) {
  check(request, options);
  if (options.temperature != 1 || options.top_k != 0 || options.top_p != 1) {
    throw Error("search: temperature, top_k and top_p are for sampling, and this is beam search");
  }
  const int64_t beam = std::max(options.beam, options.n_best);
  Ids open(request.sentences.size());  // the sentences that are still searched
  std::iota(open.begin(), open.end(), 0);
  std::vector<std::vector<Hypothesis>> lists(open.size());
  std::vector<Step> steps{{std::vector<Extension>(open.size(), {0, request.start, 0})}};

  while (!open.empty()) {
    const Prediction prediction = predict(decoder, column(steps.back().rows, &Extension::token), options);
    steps.back().attention = prediction.attention;
    const int64_t length = std::ssize(steps), group = std::ssize(steps.back().rows) / std::ssize(open);
    const Shortlist shortlist(prediction, steps, request.banned, group, beam, options.no_repeat_ngram);

    std::vector<Extension> next;
    Ids places, still_open;
    for (int64_t place = 0; place < std::ssize(open); ++place) {
      const Sentence& sentence = request.sentences[open[place]];
      std::vector<Hypothesis>& list = lists[open[place]];
      std::vector<Extension> live;
      for (const Extension& extension : shortlist.best(place)) {
        const bool is_end = extension.token == request.end;
        if (!is_end && length < sentence.max_length) {
          live.push_back(extension);
        } else if (is_end || !request.shuns_loops || list.empty() || !ends_in_loop(trace(steps, extension.row))) {
          offer(list, steps, extension, is_end, sentence, options);
        }
      }
      // A total only falls, so the best score within reach is that of today's total at the greatest length.
      if (live.empty() || normalized(live[0].total, sentence.max_length, options) <= bar(list, options)) continue;
      live.resize(beam, {live[0].row, live[0].token, impossible});
      next.insert(next.end(), live.begin(), live.end());
      places.push_back(place);
      still_open.push_back(open[place]);
    }
    const bool rows_stay = beam == 1 && places.size() == open.size();
    if (!next.empty() && !rows_stay) {
      decoder.reorder({tensor(column(next, &Extension::row)), places.size() < open.size() ? tensor(places) : Tensor()});
    }
    open = std::move(still_open);
    steps.push_back({std::move(next)});
  }
  return lists;
}

}  // namespace reel::search
