#include <reel/core/creation.h>
#include <reel/models/search/internal/rules.h>
#include <reel/ops/reduce.h>
#include <reel/ops/slice.h>

#include <algorithm>
#include <cmath>

namespace reel::search {

void check(const Request& request, const Options& o) {
  if (request.start < 0 || request.end < 0) throw Error("search: the request needs the ids of the start and the end");
  if (o.beam < 1 || o.n_best < 1)
    throw Error("search: beam and n_best must be positive, not {} and {}", o.beam, o.n_best);
  if (!(o.length_penalty >= 0 && o.coverage_penalty >= 0) || o.no_repeat_ngram < 0 || o.top_k < 0) {
    throw Error(
        "search: length_penalty, coverage_penalty, no_repeat_ngram and top_k must be at least 0, not {}, {}, {} and {}",
        o.length_penalty, o.coverage_penalty, o.no_repeat_ngram, o.top_k);
  }
  if (!(o.temperature > 0)) throw Error("search: the temperature must be above 0, not {}", o.temperature);
  if (!(o.top_p > 0 && o.top_p <= 1)) throw Error("search: top_p must be above 0 and at most 1, not {}", o.top_p);
  for (const Sentence& sentence : request.sentences) {
    if (sentence.max_length < 1) throw Error("search: a maximum length must be positive, not {}", sentence.max_length);
  }
}

Prediction predict(const detail::Decoder& decoder, const std::vector<int64_t>& tokens, const Options& options) {
  Prediction prediction = decoder.step(tensor(tokens));
  if (prediction.log_probs.dim() != 2 || prediction.log_probs.size(0) != std::ssize(tokens)) {
    throw Error("search: step gave log-probabilities {} for {} rows", prediction.log_probs.shape(), tokens.size());
  }
  if (options.coverage_penalty > 0 && !prediction.attention.defined()) {
    throw Error("search: a coverage penalty needs a model with attention");
  }
  if (!options.attention && options.coverage_penalty == 0) prediction.attention = {};
  return prediction;
}

std::vector<double> log_probs_in(const Tensor& x) {
  std::vector<double> values = x.to_vector<double>();
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) {
    throw Error("search: the model gave a log-probability of NaN");
  }
  return values;
}

std::vector<int64_t> repeating_tokens(const std::vector<int64_t>& ids, int64_t n) {
  std::vector<int64_t> tokens;
  for (int64_t i = 0; n > 0 && i + n <= std::ssize(ids); ++i) {
    if (std::equal(ids.end() - (n - 1), ids.end(), ids.begin() + i)) tokens.push_back(ids[i + n - 1]);
  }
  return tokens;
}

double normalized(double log_prob, int64_t length, const Options& options) {
  return log_prob / std::pow(static_cast<double>(length), options.length_penalty);
}

Hypothesis finished(std::vector<int64_t> ids, double log_prob, const std::vector<Tensor>& attention, bool has_end,
                    const Sentence& sentence, const Options& options) {
  const int64_t length = std::ssize(ids);
  if (has_end) ids.pop_back();
  Hypothesis hypothesis{std::move(ids), normalized(log_prob, length, options), log_prob, length};
  if (attention.empty()) return hypothesis;
  const Tensor weights = slice(stack(attention), 1, 0, sentence.positions > 0 ? sentence.positions : INT64_MAX);
  if (options.coverage_penalty > 0) {
    for (double coverage : sum(weights, 0).to_vector<double>()) {
      hypothesis.score += options.coverage_penalty * std::log(std::clamp(coverage, 1e-6, 1.0));
    }
  }
  if (options.attention) hypothesis.attention = slice(weights, 0, 0, std::ssize(hypothesis.ids));
  return hypothesis;
}

}  // namespace reel::search
