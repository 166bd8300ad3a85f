#include <reel/core/creation.h>
#include <reel/models/search/beam_search.h>
#include <reel/models/search/internal/shortlist.h>
#include <reel/ops/slice.h>
#include <reel/ops/softmax.h>

#include <algorithm>
#include <numeric>

namespace reel::search {
namespace {

using Extensions = std::vector<Extension>;

Ids column(const Extensions& rows, int64_t Extension::*field) {
  Ids values;
  values.reserve(rows.size());
  for (const Extension& row : rows) values.push_back(row.*field);
  return values;
}

/// Whether the last few tokens have come twice before.
bool ends_in_loop(const Ids& ids) {
  constexpr int64_t tokens_that_repeat = 5;
  return repeating_tokens(ids, tokens_that_repeat + 1).size() >= 2;
}

class BeamSearch {
 public:
  BeamSearch(const Decoder& decoder, const Rules& rules)
      : decoder_(decoder),
        rules_(rules),
        beam_(std::max<int64_t>(rules.options.beam, rules.options.n_best)),
        stopping_(beam_ == 1 ? Stopping::exact : rules.options.stopping.value),
        list_size_(stopping_ == Stopping::exact ? rules.options.n_best : beam_),
        open_(rules.request.sentences.size()),
        lists_(open_.size()),
        steps_(1) {
    if (rules.request.on_token && beam_ > 1) throw Error("search: on_token needs a beam of 1, or sampling");
    std::iota(open_.begin(), open_.end(), 0);
    for (int64_t token : rules.first_tokens()) steps_[0].rows.push_back({0, token, 0});
  }

  std::vector<std::vector<Hypothesis>> run() && {
    while (!open_.empty()) take_step();
    for (std::vector<Hypothesis>& list : lists_) list.resize(std::min(std::ssize(list), rules_.options.n_best));
    return std::move(lists_);
  }

 private:
  /// The rows of one step, each as the extension that made it, and where they then looked.
  struct Step {
    Extensions rows;
    Tensor attention{};
  };

  const Extensions& rows() const { return steps_.back().rows; }
  int64_t group() const { return std::ssize(rows()) / std::ssize(open_); }  ///< rows for each sentence
  int64_t length() const { return std::ssize(steps_) - 1; }                 ///< of their outputs
  const Sentence& sentence_at(int64_t place) const { return rules_.request.sentences[open_[place]]; }

  void take_step() {
    Prediction prediction = rules_.predict(decoder_, column(rows(), &Extension::token));
    steps_.back().attention = prediction.attention;
    const Shortlist shortlist = shortlist_for(prediction);

    // Each sentence sets aside the outputs that end, and goes on with the others unless it is done.
    Extensions next;
    Ids places;
    Ids still_open;
    for (int64_t place = 0; place < std::ssize(open_); ++place) {
      const std::optional<int64_t> given = rules_.given_token(sentence_at(place), length());
      Extensions live = set_aside_ended(place, given ? followed_by(place, *given) : shortlist.best(place));
      if (live.empty() || is_done(place, live[0].total)) continue;
      live.resize(beam_, {live[0].row, live[0].token, impossible});
      next.insert(next.end(), live.begin(), live.end());
      places.push_back(place);
      still_open.push_back(open_[place]);
    }

    const bool all_go_on = places.size() == open_.size();
    if (!next.empty() && (beam_ > 1 || !all_go_on)) {
      decoder_.reorder({tensor(column(next, &Extension::row)), all_go_on ? Tensor() : tensor(places)});
    }
    open_ = std::move(still_open);
    steps_.push_back({std::move(next)});
  }

  /// It keeps a reference to the prediction, which it adjusts.
  Shortlist shortlist_for(Prediction& prediction) const {
    std::vector<Ids> barred;
    std::vector<Ids> penalized;
    for (int64_t row = 0; row < std::ssize(rows()); ++row) {
      const Sentence& sentence = sentence_at(row / group());
      const Ids output = rules_.read_outputs() ? trace(row) : Ids();
      barred.push_back(rules_.barred_after(sentence, length(), output));
      penalized.push_back(rules_.penalized_after(sentence, output));
    }
    // As in transformers, a beam's penalty is on the log-probabilities, and that of greedy search on the logits.
    if (beam_ > 1 && prediction.logits && rules_.options.repetition_penalty != 1) {
      prediction = {log_softmax(prediction.log_probs, -1)};
    }
    rules_.adjust(prediction, penalized, barred);
    const int64_t spares = stopping_ == Stopping::exact ? 0 : std::ssize(rules_.ends) * beam_;  // for those that end
    return {prediction, rows(), std::move(barred), group(), beam_ + spares};
  }

  /// Each row of a sentence, with a token that it is given.
  Extensions followed_by(int64_t place, int64_t token) const {
    Extensions extensions;
    for (int64_t row = place * group(); row < (place + 1) * group(); ++row) {
      if (rows()[row].total > impossible) extensions.push_back({row, token, rows()[row].total});
    }
    return extensions;
  }

  /// Offers those that end or must stop to their sentence's list, and returns the others.
  Extensions set_aside_ended(int64_t place, const Extensions& best) {
    const Request& request = rules_.request;
    const Sentence& sentence = sentence_at(place);
    const bool is_last_step = length() + 1 == sentence.max_length;
    const bool may_end = length() >= std::ssize(sentence.prefix) || is_last_step;
    Extensions live;
    for (int64_t rank = 0; rank < std::ssize(best); ++rank) {
      const Extension& extension = best[rank];
      const bool is_end = may_end && rules_.is_end(extension.token);
      const bool is_stopped = !is_end && request.on_token && !request.on_token(open_[place], extension.token);
      if (!is_end && !is_stopped && !is_last_step) {
        live.push_back(extension);
        continue;
      }
      const bool is_shunned =
          !is_end && request.shuns_loops && !lists_[open_[place]].empty() && ends_in_loop(trace(extension.row));
      if (rank < beam_ && !is_shunned) offer(place, extension, is_end);
    }
    return live;
  }

  /// The score that a hypothesis must beat to enter a sentence's list.
  double bar(int64_t place) const {
    const std::vector<Hypothesis>& list = lists_[open_[place]];
    return std::ssize(list) < list_size_ ? impossible : list.back().score;
  }

  void offer(int64_t place, const Extension& last, bool is_end) {
    if (rules_.normalized(last.total, length() + 1) <= bar(place)) return;
    std::vector<Tensor> attention;
    Ids ids = trace(last.row, &attention);
    ids.push_back(last.token);
    Hypothesis hypothesis = rules_.finished(std::move(ids), last.total, attention, is_end, sentence_at(place));
    std::vector<Hypothesis>& list = lists_[open_[place]];
    const auto is_worse = [&](const Hypothesis& other) { return other.score < hypothesis.score; };
    const auto position = std::find_if(list.begin(), list.end(), is_worse);
    list.insert(position, std::move(hypothesis));
    list.resize(std::min(std::ssize(list), list_size_));
  }

  /// A total only falls, so the best score within reach is that of the best open total at the greatest length.
  bool is_done(int64_t place, double best_total) const {
    if (stopping_ == Stopping::early) return bar(place) > impossible;
    const int64_t final_length = stopping_ == Stopping::heuristic ? length() + 1 : sentence_at(place).max_length;
    return rules_.normalized(best_total, final_length) <= bar(place);
  }

  /// The tokens that led to a row of the latest step and, if asked, the attention at each step up to that one.
  Ids trace(int64_t row, std::vector<Tensor>* attention = nullptr) const {
    Ids ids(length());
    for (int64_t t = length(); t >= 0; --t) {
      const Step& step = steps_[t];
      if (t > 0) ids[t - 1] = step.rows[row].token;
      if (attention && step.attention.defined()) attention->insert(attention->begin(), select(step.attention, 0, row));
      row = step.rows[row].row;
    }
    return ids;
  }

  const Decoder& decoder_;
  const Rules& rules_;
  int64_t beam_;
  Stopping stopping_;
  int64_t list_size_;
  Ids open_;                                    // the sentences that are still searched
  std::vector<std::vector<Hypothesis>> lists_;  // of each sentence: the best outputs that have ended
  std::vector<Step> steps_;
};

}  // namespace

std::vector<std::vector<Hypothesis>> beam_search(const Decoder& decoder, const Request& request,
                                                 const Options& options) {
  const Rules rules(request, options);
  if (options.temperature != 1 || options.top_k != 0 || options.top_p != 1) {
    throw Error("search: temperature, top_k and top_p are for sampling, and this is beam search");
  }
  return BeamSearch(decoder, rules).run();
}

}  // namespace reel::search
