#include <reel/core/creation.h>
#include <reel/models/search/beam_search.h>
#include <reel/ops/index.h>
#include <reel/ops/slice.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace reel::search {
namespace {

constexpr double impossible = -std::numeric_limits<double>::infinity();

/// A row of one step, and a token to follow it.
struct Extension {
  int64_t row;
  int64_t token;
  double total;  ///< the log-probability of the whole hypothesis
};

/// The likeliest tokens after each row. A sentence's best extensions are all among them.
class Shortlist {
 public:
  Shortlist(const Prediction& prediction, const BeamOptions& options)
      : options_(options), width_(std::min(options.beam + std::ssize(options.banned), prediction.log_probs.size(1))) {
    const TopK top =
        prediction.logits ? topk_log_softmax(prediction.log_probs, width_) : topk(prediction.log_probs, width_);
    log_probs_ = top.values.to_vector<double>();
    tokens_ = top.indices.to_vector<int64_t>();
    if (std::ranges::any_of(log_probs_, [](double x) { return std::isnan(x); })) {
      throw Error("beam_search: the model gave a log-probability of NaN");
    }
  }

  /// The best `beam` extensions of the rows [first, last), best first.
  std::vector<Extension> best(const std::vector<Extension>& rows, int64_t first, int64_t last) const {
    std::vector<Extension> found;
    for (int64_t i = first * width_; i < last * width_; ++i) {
      const double total = rows[i / width_].total + log_probs_[i];
      if (total > impossible && std::ranges::count(options_.banned, tokens_[i]) == 0) {
        found.push_back({i / width_, tokens_[i], total});
      }
    }
    std::ranges::stable_sort(found, std::greater(), &Extension::total);
    found.resize(std::min(std::ssize(found), options_.beam));
    return found;
  }

 private:
  const BeamOptions& options_;
  int64_t width_;
  std::vector<double> log_probs_;
  std::vector<int64_t> tokens_;
};

/// The rows of one step, each as the extension that made it, and where they then looked.
struct Step {
  std::vector<Extension> rows;
  Tensor attention{};
};

/// Follows `last`, an extension of the latest step, back to the start.
Hypothesis trace(const std::vector<Step>& steps, Extension last, const BeamOptions& options) {
  Hypothesis hypothesis{{}, last.total / static_cast<double>(steps.size()), {}};
  std::vector<Tensor> attention;
  for (auto step = steps.rbegin(); step != steps.rend(); last = step->rows[last.row], ++step) {
    hypothesis.ids.insert(hypothesis.ids.begin(), last.token);
    if (step->attention.defined()) attention.insert(attention.begin(), select(step->attention, 0, last.row));
  }
  if (hypothesis.ids.back() == options.end) hypothesis.ids.pop_back();
  if (!attention.empty()) hypothesis.attention = slice(stack(attention), 0, 0, std::ssize(hypothesis.ids));
  return hypothesis;
}

Tensor column(const std::vector<Extension>& rows, int64_t Extension::*field) {
  std::vector<int64_t> values(rows.size());
  std::ranges::transform(rows, values.begin(), field);
  return tensor(values);
}

}  // namespace

std::vector<Hypothesis> detail::beam_search(const std::function<Prediction(const Tensor&)>& step,
                                            const std::function<void(const Selection&)>& reorder,
                                            const std::vector<int64_t>& max_lengths, const BeamOptions& options) {
  if (options.beam < 1) throw Error("beam_search: the beam must be positive, not {}", options.beam);
  std::vector<int64_t> open;  // the sentences that are still searched
  for (int64_t limit : max_lengths) {
    if (limit < 1) throw Error("beam_search: a maximum length must be positive, not {}", limit);
    open.push_back(std::ssize(open));
  }
  std::vector<Hypothesis> best(open.size(), {{}, impossible, {}});
  std::vector<Step> steps{{std::vector<Extension>(open.size(), {0, options.start, 0})}};

  while (!open.empty()) {
    const std::vector<Extension>& rows = steps.back().rows;
    const Prediction prediction = step(column(rows, &Extension::token));
    const Tensor& log_probs = prediction.log_probs;
    if (log_probs.dim() != 2 || log_probs.size(0) != std::ssize(rows)) {
      throw Error("beam_search: step gave log-probabilities {} for {} rows", log_probs.shape(), rows.size());
    }
    if (options.attention) steps.back().attention = prediction.attention;
    const Shortlist shortlist(prediction, options);
    const int64_t length = std::ssize(steps), group = std::ssize(rows) / std::ssize(open);

    std::vector<Extension> next;
    std::vector<int64_t> places, still_open;
    for (int64_t place = 0; place < std::ssize(open); ++place) {
      const int64_t sentence = open[place], limit = max_lengths[sentence];
      std::vector<Extension> live;
      for (const Extension& extension : shortlist.best(rows, place * group, (place + 1) * group)) {
        if (extension.token != options.end && length < limit) {
          live.push_back(extension);
        } else if (extension.total / static_cast<double>(length) > best[sentence].score) {
          best[sentence] = trace(steps, extension, options);
        }
      }
      // A total only falls, so the best mean within reach is today's total over the greatest length.
      if (live.empty() || live[0].total / static_cast<double>(limit) <= best[sentence].score) continue;
      live.resize(options.beam, {live[0].row, live[0].token, impossible});
      next.insert(next.end(), live.begin(), live.end());
      places.push_back(place);
      still_open.push_back(sentence);
    }
    if (!next.empty())
      reorder({column(next, &Extension::row), places.size() < open.size() ? tensor(places) : Tensor()});
    open = std::move(still_open);
    steps.push_back({std::move(next)});
  }
  return best;
}

}  // namespace reel::search
