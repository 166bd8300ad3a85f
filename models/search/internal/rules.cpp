#include <reel/models/search/internal/rules.h>
#include <reel/reel.h>

#include <algorithm>
#include <cmath>

namespace reel::search {
namespace {

void check_options(const Options& o) {
  if (o.beam < 1 || o.n_best < 1) {
    throw Error("search: beam and n_best must be positive, not {} and {}", o.beam.value, o.n_best);
  }
  if (!(o.length_penalty >= 0 && o.coverage_penalty >= 0) || o.no_repeat_ngram < 0 || o.top_k < 0) {
    throw Error(
        "search: length_penalty, coverage_penalty, no_repeat_ngram and top_k must be at least 0, not {}, {}, {} and {}",
        o.length_penalty.value, o.coverage_penalty, o.no_repeat_ngram.value, o.top_k.value);
  }
  if (!(o.temperature > 0)) throw Error("search: the temperature must be above 0, not {}", o.temperature.value);
  if (!(o.top_p > 0 && o.top_p <= 1)) throw Error("search: top_p must be above 0 and at most 1, not {}", o.top_p.value);
  if (!(o.repetition_penalty > 0)) {
    throw Error("search: the repetition penalty must be above 0, not {}", o.repetition_penalty.value);
  }
}

Ids with_prompt(const Sentence& sentence, const Ids& output) {
  Ids all = sentence.prompt;
  all.insert(all.end(), output.begin(), output.end());
  return all;
}

/// Where each row's tokens lie in the flattened scores [rows, width]. A token that the model lacks is left out.
Tensor places_of(const std::vector<Ids>& rows, int64_t width) {
  Ids places;
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    for (int64_t token : rows[row]) {
      if (token >= 0 && token < width) places.push_back(row * width + token);
    }
  }
  return tensor(places);
}

}  // namespace

Rules::Rules(const Request& request, const Options& options)
    : request(request), options(options), ends(request.ends.value_or(Ids{request.end})) {
  check_options(options);
  for (const Sentence& sentence : request.sentences) {
    if (sentence.max_length < 1) throw Error("search: a maximum length must be positive, not {}", sentence.max_length);
    if ((request.start < 0 && sentence.prompt.empty()) || (request.end < 0 && !request.ends)) {
      throw Error("search: the request needs the ids of the start and the end, or else prompts and a list of ends");
    }
  }
}

Ids Rules::first_tokens() const {
  Ids tokens;
  for (const Sentence& sentence : request.sentences) {
    tokens.push_back(sentence.prompt.empty() ? request.start : sentence.prompt.back());
  }
  return tokens;
}

bool Rules::is_end(int64_t token) const { return std::find(ends.begin(), ends.end(), token) != ends.end(); }

std::optional<int64_t> Rules::given_token(const Sentence& sentence, int64_t length) const {
  if (request.forces_end && !ends.empty() && length + 1 == sentence.max_length) return ends[0];
  if (length < std::ssize(sentence.prefix)) return sentence.prefix[length];
  return {};
}

bool Rules::read_outputs() const { return options.no_repeat_ngram > 0 || options.repetition_penalty != 1; }

Ids Rules::barred_after(const Sentence& sentence, int64_t length, const Ids& output) const {
  Ids barred;
  if (options.no_repeat_ngram > 0) barred = repeating_tokens(with_prompt(sentence, output), options.no_repeat_ngram);
  barred.insert(barred.end(), request.banned.begin(), request.banned.end());
  if (length < sentence.min_length) barred.insert(barred.end(), ends.begin(), ends.end());
  return barred;
}

Ids Rules::penalized_after(const Sentence& sentence, const Ids& output) const {
  return options.repetition_penalty == 1 ? Ids() : with_prompt(sentence, output);
}

Prediction Rules::predict(const Decoder& decoder, const Ids& tokens) const {
  const bool wants_attention = options.attention || options.coverage_penalty > 0;
  Prediction prediction = decoder.step(tensor(tokens), wants_attention);
  if (prediction.log_probs.dim() != 2 || prediction.log_probs.size(0) != std::ssize(tokens)) {
    throw Error("search: step gave log-probabilities {} for {} rows", prediction.log_probs.shape(), tokens.size());
  }
  if (options.coverage_penalty > 0 && !prediction.attention.defined()) {
    throw Error("search: a coverage penalty needs a model with attention");
  }
  if (!wants_attention) prediction.attention = {};
  return prediction;
}

void Rules::adjust(Prediction& prediction, const std::vector<Ids>& penalized, const std::vector<Ids>& barred) const {
  const double penalty = options.repetition_penalty;
  if (penalty == 1 && !request.renormalizes) return;
  const Shape shape = prediction.log_probs.shape();
  Tensor scores = flatten(prediction.log_probs);
  if (penalty != 1) {
    const Tensor places = places_of(penalized, shape[1]);
    const Tensor old = index_select(scores, 0, places);
    scores = scatter(scores, 0, places, where(old < 0, old * penalty, old / penalty));
  }
  if (request.renormalizes) {
    scores = scatter(scores, 0, places_of(barred, shape[1]), full({}, impossible, scores.type()));
    prediction.logits = true;
  }
  prediction.log_probs = reshape(scores, shape);
}

double Rules::normalized(double log_prob, int64_t length) const {
  return log_prob / std::pow(static_cast<double>(length), options.length_penalty.value);
}

Hypothesis Rules::finished(Ids ids, double log_prob, const std::vector<Tensor>& attention, bool has_end,
                           const Sentence& sentence) const {
  constexpr double least_coverage = 1e-6;
  const int64_t length = std::ssize(ids);
  if (has_end) ids.pop_back();
  Hypothesis hypothesis{std::move(ids), normalized(log_prob, length), log_prob, length};
  hypothesis.cut = !has_end || (request.forces_end && length == sentence.max_length);
  if (attention.empty()) return hypothesis;
  const Tensor weights = slice(stack(attention), 1, 0, sentence.positions > 0 ? sentence.positions : INT64_MAX);
  if (options.coverage_penalty > 0) {
    for (double coverage : sum(weights, 0).to_vector<double>()) {
      hypothesis.score += options.coverage_penalty * std::log(std::clamp(coverage, least_coverage, 1.0));
    }
  }
  if (options.attention) hypothesis.attention = slice(weights, 0, 0, std::ssize(hypothesis.ids));
  return hypothesis;
}

std::vector<double> log_probs_in(const Tensor& x) {
  std::vector<double> values = x.to_vector<double>();
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) {
    throw Error("search: the model gave a log-probability of NaN");
  }
  return values;
}

Ids repeating_tokens(const Ids& ids, int64_t n) {
  Ids tokens;
  for (int64_t i = 0; n > 0 && i + n <= std::ssize(ids); ++i) {
    if (std::equal(ids.end() - (n - 1), ids.end(), ids.begin() + i)) tokens.push_back(ids[i + n - 1]);
  }
  return tokens;
}

}  // namespace reel::search
