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

/// The likeliest tokens after each row of the latest step. A sentence's best extensions are all among them.
class Shortlist {
 public:
  Shortlist(const Prediction& prediction, const std::vector<Step>& steps, const Ids& banned, int64_t beam,
            int64_t ngram)
      : rows_(steps.back().rows), banned_(banned), repeating_(rows_.size()), beam_(beam) {
    int64_t most_repeating = 0;
    for (int64_t row = 0; ngram > 0 && row < std::ssize(rows_); ++row) {
      repeating_[row] = repeating_tokens(trace(steps, row), ngram);
      most_repeating = std::max(most_repeating, std::ssize(repeating_[row]));
    }
    width_ = std::min(beam + std::ssize(banned) + most_repeating, prediction.log_probs.size(1));
    const Ranked top =
        prediction.logits ? topk_log_softmax(prediction.log_probs, width_) : topk(prediction.log_probs, width_);
    log_probs_ = log_probs_in(top.values);
    tokens_ = top.indices.to_vector<int64_t>();
  }

  /// The best extensions of the rows [first, last), best first.
  std::vector<Extension> best(int64_t first, int64_t last) const {
    std::vector<Extension> found;
    for (int64_t i = first * width_; i < last * width_; ++i) {
      const int64_t row = i / width_, token = tokens_[i];
      const double total = rows_[row].total + log_probs_[i];
      if (total > impossible && std::ranges::count(banned_, token) + std::ranges::count(repeating_[row], token) == 0) {
        found.push_back({row, token, total});
      }
    }
    std::ranges::stable_sort(found, std::greater(), &Extension::total);
    found.resize(std::min(std::ssize(found), beam_));
    return found;
  }

 private:
  const std::vector<Extension>& rows_;
  const Ids& banned_;
  std::vector<Ids> repeating_;
  int64_t beam_, width_ = 0;
  std::vector<double> log_probs_;
  Ids tokens_;
};

/// The score that a hypothesis must beat to enter a sentence's list.
double bar(const std::vector<Hypothesis>& list, const Options& options) {
  return std::ssize(list) < options.n_best ? impossible : list.back().score;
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
    const Shortlist shortlist(prediction, steps, request.banned, beam, options.no_repeat_ngram);
    const int64_t length = std::ssize(steps), group = std::ssize(steps.back().rows) / std::ssize(open);

    std::vector<Extension> next;
    Ids places, still_open;
    for (int64_t place = 0; place < std::ssize(open); ++place) {
      const Sentence& sentence = request.sentences[open[place]];
      std::vector<Hypothesis>& list = lists[open[place]];
      std::vector<Extension> live;
      for (const Extension& extension : shortlist.best(place * group, (place + 1) * group)) {
        if (extension.token != request.end && length < sentence.max_length) {
          live.push_back(extension);
        } else {
          offer(list, steps, extension, extension.token == request.end, sentence, options);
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
