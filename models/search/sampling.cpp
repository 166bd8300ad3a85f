#include <reel/core/creation.h>
#include <reel/models/search/internal/rules.h>
#include <reel/models/search/sampling.h>
#include <reel/ops/slice.h>
#include <reel/ops/softmax.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace reel::search {
namespace {

/// The next token of a path.
struct Move {
  int64_t token;
  double log_prob;
  bool is_end;   ///< the token closes the output, and is no part of it
  bool is_last;  ///< nothing follows it
};

/// Gets a sentence's number, its tokens so far, and the model's prediction for it alone.
using Chooser = std::function<Move(int64_t, const Ids&, const Prediction&)>;

std::vector<Hypothesis> walk(const Decoder& decoder, const Rules& rules, const Chooser& choose) {
  const std::vector<Sentence>& sentences = rules.request.sentences;
  std::vector<Hypothesis> paths(sentences.size());
  std::vector<std::vector<Tensor>> attention(paths.size());
  Ids tokens = rules.first_tokens();
  Ids open(paths.size());
  std::iota(open.begin(), open.end(), 0);
  while (!open.empty()) {
    const Prediction prediction = rules.predict(decoder, tokens);
    tokens.clear();
    Ids rows;
    Ids still_open;
    for (int64_t row = 0; row < std::ssize(open); ++row) {
      const int64_t i = open[row];
      Hypothesis& path = paths[i];
      const Move move = choose(i, path.ids, {slice(prediction.log_probs, 0, row, row + 1), {}, prediction.logits});
      path.ids.push_back(move.token);
      path.log_prob += move.log_prob;
      if (prediction.attention.defined()) attention[i].push_back(select(prediction.attention, 0, row));
      if (move.is_last) {
        path = rules.finished(path.ids, path.log_prob, attention[i], move.is_end, sentences[i]);
        continue;
      }
      rows.push_back(row);
      still_open.push_back(i);
      tokens.push_back(move.token);
    }
    if (!rows.empty() && rows.size() < open.size()) decoder.reorder({tensor(rows), tensor(rows)});
    open = std::move(still_open);
  }
  return paths;
}

std::vector<double> log_probs_of(const Prediction& prediction) {
  return log_probs_in(prediction.logits ? log_softmax(prediction.log_probs, -1) : prediction.log_probs);
}

struct Candidate {
  double weight;  ///< its probability, but for a common factor
  int64_t token;

  bool is_likelier_than(const Candidate& other) const {
    return weight > other.weight || (weight == other.weight && token < other.token);
  }
};

double weight_of(std::span<const Candidate> candidates) {
  double total = 0;
  for (const Candidate& candidate : candidates) total += candidate.weight;
  return total;
}

/// Moves the `count` likeliest to the front, in any order.
void bring_forward(std::span<Candidate> candidates, size_t count) {
  std::ranges::nth_element(candidates, candidates.begin() + static_cast<ptrdiff_t>(count),
                           [](const Candidate& a, const Candidate& b) { return a.is_likelier_than(b); });
}

/// The fewest of the likeliest that have `weight` together, with the least likely of them last. Each round halves what
/// is left to search, so it takes linear time, where sorting would not.
std::span<Candidate> likeliest_with(double weight, std::span<Candidate> candidates) {
  size_t taken = 0;
  for (std::span<Candidate> rest = candidates; rest.size() > 1;) {
    const size_t half = rest.size() / 2;
    bring_forward(rest, half);
    const double of_half = weight_of(rest.first(half));
    if (of_half >= weight) {
      rest = rest.first(half);
    } else {
      rest = rest.subspan(half);
      weight -= of_half;
      taken += half;
    }
  }
  return candidates.first(taken + 1);
}

/// The token at the point `u`, in [0, 1), of the distribution that the options leave.
int64_t draw(const std::vector<double>& log_probs, const Options& options, double u) {
  const double greatest = std::ranges::max(log_probs);
  if (greatest == impossible) throw Error("search: every token is banned or impossible");
  std::vector<Candidate> all;
  all.reserve(log_probs.size());
  for (int64_t token = 0; token < std::ssize(log_probs); ++token) {
    const double weight = std::exp((log_probs[token] - greatest) / options.temperature);
    if (weight > 0) all.push_back({weight, token});
  }
  if (options.top_k == 0 && options.top_p == 1) {
    const double point = u * weight_of(all);
    double running = 0;
    for (const Candidate& candidate : all) {
      running += candidate.weight;
      if (running > point) return candidate.token;
    }
    return all.back().token;
  }
  std::span<Candidate> kept = all;
  if (options.top_k > 0 && options.top_k < std::ssize(all)) {
    bring_forward(kept, options.top_k);
    kept = kept.first(options.top_k);
  }
  if (options.top_p < 1) kept = likeliest_with(options.top_p * weight_of(kept), kept);
  return likeliest_with(u * weight_of(kept), kept).back().token;
}

/// Draws the token that follows `output`. The caller decides whether it is the last.
Move draw_next(const Rules& rules, const Sentence& sentence, const Ids& output, Prediction prediction,
               Generator& generator) {
  const int64_t length = std::ssize(output);
  if (const std::optional<int64_t> given = rules.given_token(sentence, length)) {
    return {*given, 0, length + 1 == sentence.max_length && rules.is_end(*given), false};
  }
  const Ids barred = rules.barred_after(sentence, length, output);
  rules.adjust(prediction, {rules.penalized_after(sentence, output)}, {barred});
  std::vector<double> log_probs = log_probs_of(prediction);
  for (int64_t token : barred) {
    if (token >= 0 && token < std::ssize(log_probs)) log_probs[token] = impossible;
  }
  const double uniform = static_cast<double>(generator() >> 11) * 0x1p-53;  // from its top 53 bits
  const int64_t token = draw(log_probs, rules.options, uniform);
  return {token, log_probs[token], rules.is_end(token), false};
}

}  // namespace

std::vector<Hypothesis> sample(const Decoder& decoder, const Request& request, const Options& options) {
  const Rules rules(request, options);
  std::vector<Generator> generators(request.sentences.size());
  for (size_t i = 0; i < generators.size(); ++i) generators[i] = Generator(request.sentences[i].seed.value_or(i));
  return walk(decoder, rules, [&](int64_t i, const Ids& output, const Prediction& prediction) {
    const Sentence& sentence = request.sentences[i];
    Move move = draw_next(rules, sentence, output, prediction, generators[i]);
    const bool is_stopped = !move.is_end && request.on_token && !request.on_token(i, move.token);
    move.is_last = move.is_end || is_stopped || std::ssize(output) + 1 == sentence.max_length;
    return move;
  });
}

std::vector<Hypothesis> force(const Decoder& decoder, const Request& request, const std::vector<Ids>& targets,
                              const Options& options) {
  if (targets.size() != request.sentences.size()) {
    throw Error("force: there are {} targets for {} sentences", targets.size(), request.sentences.size());
  }
  const Rules rules(request, options);
  const bool has_end = !rules.ends.empty();
  if (!has_end && std::ranges::count(targets, Ids()) > 0) {
    throw Error("force: with no end token, no target can be empty");
  }
  std::vector<Hypothesis> paths = walk(decoder, rules, [&](int64_t i, const Ids& output, const Prediction& prediction) {
    const bool is_end = output.size() == targets[i].size();
    const int64_t token = is_end ? rules.ends[0] : targets[i][output.size()];
    const std::vector<double> log_probs = log_probs_of(prediction);
    if (token < 0 || token >= std::ssize(log_probs)) {
      throw Error("search: id {} is out of range for {} tokens", token, log_probs.size());
    }
    return Move{token, log_probs[token], is_end, has_end ? is_end : output.size() + 1 == targets[i].size()};
  });
  for (Hypothesis& path : paths) path.cut = false;
  return paths;
}

}  // namespace reel::search
