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

using Ids = std::vector<int64_t>;

struct Choice {
  int64_t token;
  bool is_end;   ///< the token closes the output, and is no part of it
  bool is_last;  ///< nothing follows it
};

/// Gets a sentence's number, its tokens so far, and the log-probabilities of the next.
using Chooser = std::function<Choice(int64_t, const Ids&, std::span<const double>)>;

std::vector<Hypothesis> walk(const detail::Decoder& decoder, const Request& request, const Options& options,
                             const Chooser& choose) {
  check(request, options);
  std::vector<Hypothesis> paths(request.sentences.size());
  std::vector<std::vector<Tensor>> attention(paths.size());
  Ids open(paths.size()), tokens(paths.size(), request.start);
  std::iota(open.begin(), open.end(), 0);
  while (!open.empty()) {
    const Prediction prediction = predict(decoder, std::exchange(tokens, {}), options);
    const Tensor all = prediction.logits ? log_softmax(prediction.log_probs, -1) : prediction.log_probs;
    Ids rows, still_open;
    for (int64_t row = 0; row < std::ssize(open); ++row) {
      const int64_t i = open[row];
      const std::vector<double> log_probs = log_probs_in(select(all, 0, row));
      const auto [token, is_end, is_last] = choose(i, paths[i].ids, log_probs);
      if (token < 0 || token >= all.size(1))
        throw Error("search: id {} is out of range for {} tokens", token, all.size(1));
      paths[i].ids.push_back(token);
      paths[i].log_prob += log_probs[token];
      if (prediction.attention.defined()) attention[i].push_back(select(prediction.attention, 0, row));
      if (is_last) {
        paths[i] = finished(paths[i].ids, paths[i].log_prob, attention[i], is_end, request.sentences[i], options);
      } else {
        rows.push_back(row), still_open.push_back(i), tokens.push_back(token);
      }
    }
    if (!rows.empty() && rows.size() < open.size()) decoder.reorder({tensor(rows), tensor(rows)});
    open = std::move(still_open);
  }
  return paths;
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
    return std::find_if(all.begin(), all.end() - 1, [&](auto& c) { return (running += c.weight) > point; })->token;
  }
  std::span<Candidate> kept = all;
  if (options.top_k > 0 && options.top_k < std::ssize(all)) {
    bring_forward(kept, options.top_k);
    kept = kept.first(options.top_k);
  }
  if (options.top_p < 1) kept = likeliest_with(options.top_p * weight_of(kept), kept);
  return likeliest_with(u * weight_of(kept), kept).back().token;
}

}  // namespace

std::vector<Hypothesis> detail::sample(const Decoder& decoder, const Request& request, const Options& options) {
  std::vector<Generator> generators(request.sentences.size());
  for (size_t i = 0; i < generators.size(); ++i) generators[i] = Generator(request.sentences[i].seed.value_or(i));
  return walk(decoder, request, options, [&](int64_t i, const Ids& ids, std::span<const double> log_probs) {
    std::vector<double> allowed(log_probs.begin(), log_probs.end());
    for (const Ids& tokens : {request.banned, repeating_tokens(ids, options.no_repeat_ngram)}) {
      for (int64_t token : tokens) {
        if (token >= 0 && token < std::ssize(allowed)) allowed[token] = impossible;
      }
    }
    const int64_t token = draw(allowed, options, static_cast<double>(generators[i]() >> 11) * 0x1p-53);
    const bool is_end = token == request.end;
    return Choice{token, is_end, is_end || std::ssize(ids) + 1 == request.sentences[i].max_length};
  });
}

std::vector<Hypothesis> detail::force(const Decoder& decoder, const Request& request, const std::vector<Ids>& targets,
                                      const Options& options) {
  if (targets.size() != request.sentences.size()) {
    throw Error("force: there are {} targets for {} sentences", targets.size(), request.sentences.size());
  }
  return walk(decoder, request, options, [&](int64_t i, const Ids& ids, std::span<const double>) {
    const bool is_end = ids.size() == targets[i].size();
    return Choice{is_end ? request.end : targets[i][ids.size()], is_end, is_end};
  });
}

}  // namespace reel::search
