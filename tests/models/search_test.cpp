#include <reel/models/search/beam_search.h>
#include <reel/models/search/sampling.h>

#include <set>

#include "testing.h"

namespace {

constexpr int64_t start = 0, stop = 1, a = 2, b = 3, width = 4;

/// The probabilities of the next token, given the sentence and the tokens so far.
using Table = std::function<std::vector<double>(int64_t, const Ids&)>;

struct Mock {
  Table table;

  using State = std::vector<Ids>;  // each row's sentence, then its tokens

  static State encode(const Ids& sentences) {
    State state;
    for (int64_t sentence : sentences) state.push_back({sentence});
    return state;
  }

  search::Prediction step(State& state, const Tensor& tokens) const {
    std::vector<Tensor> rows;
    for (size_t i = 0; i < state.size(); ++i) {
      state[i].push_back(tokens.to_vector<int64_t>()[i]);
      rows.push_back(log(tensor(table(state[i][0], Ids(state[i].begin() + 2, state[i].end())))));
    }
    return {stack(rows),
            cast(unsqueeze(tokens, 1) == arange(width), DType::f64)};  // it looks at the token that it read
  }

  static State reorder(const State& state, const search::Selection& selection) {
    State next;
    for (int64_t row : selection.rows.to_vector<int64_t>()) next.push_back(state[row]);
    return next;
  }

  static search::Request request(const Ids& limits) {
    search::Request request{{}, start, stop, {start}};
    for (int64_t limit : limits) request.sentences.push_back({limit, 0, request.sentences.size()});
    return request;
  }

  auto search(const Ids& sentences, const Ids& limits, const search::Options& options) const {
    return search::beam_search(*this, sentences, request(limits), options);
  }
};

std::vector<double> random_table(int64_t sentence, const Ids& tokens) {
  uint64_t seed = sentence;
  for (int64_t token : tokens) seed = Generator(seed)() + token;
  Generator generator(seed);
  return softmax(randn({width}, generator, DType::f64), 0).to_vector<double>();
}

bool repeats(const Ids& ids, int64_t n) {
  std::set<Ids> seen;
  for (int64_t i = 0; n > 0 && i + n <= std::ssize(ids); ++i) {
    if (!seen.emplace(ids.begin() + i, ids.begin() + i + n).second) return true;
  }
  return false;
}

/// Adds every output that starts with `prefix`, each scored by the formula.
void enumerate(std::vector<search::Hypothesis>& all, int64_t sentence, int64_t limit, const search::Options& options,
               const Ids& prefix = {}, double so_far = 0) {
  std::set<int64_t> read(prefix.begin(), prefix.end());
  const double neglect = static_cast<double>(width - 1 - read.size()) * std::log(1e-6);
  const int64_t length = std::ssize(prefix) + 1;
  for (int64_t token : {stop, a, b}) {
    Ids ids = prefix;
    if (token != stop) ids.push_back(token);
    const double total = so_far + std::log(random_table(sentence, prefix)[token]);
    if (repeats(ids, options.no_repeat_ngram)) continue;
    if (token != stop && length < limit) {
      enumerate(all, sentence, limit, options, ids, total);
    } else {
      all.push_back(
          {ids, total / std::pow(length, options.length_penalty) + options.coverage_penalty * neglect, total});
    }
  }
}

}  // namespace

TEST_CASE("a wide beam gives the n best of exhaustive search under each penalty and caps each sentence alone") {
  search::Options options =
      GENERATE(search::Options{}, search::Options{.n_best = 4}, search::Options{.n_best = 3, .length_penalty = 0},
               search::Options{.n_best = 3, .length_penalty = 0.6, .coverage_penalty = 0.02},
               search::Options{.n_best = 9, .no_repeat_ngram = 1}, search::Options{.n_best = 9, .no_repeat_ngram = 2});
  options.beam = 48;
  const Ids sentences = arange(15).to_vector<int64_t>();
  Ids limits;
  for (int64_t sentence : sentences) limits.push_back(1 + sentence % 5);
  const auto found = Mock{random_table}.search(sentences, limits, options);
  for (int64_t i : sentences) {
    std::vector<search::Hypothesis> all;
    enumerate(all, i, limits[i], options);
    std::ranges::sort(all, std::greater(), &search::Hypothesis::score);
    REQUIRE(std::ssize(found[i]) == std::min(options.n_best, std::ssize(all)));
    for (size_t k = 0; k < found[i].size(); ++k) {
      CHECK(found[i][k].ids == all[k].ids);
      CHECK(found[i][k].score == Approx(all[k].score));
      CHECK(found[i][k].log_prob == Approx(all[k].log_prob));
    }
  }
}

TEST_CASE("a beam of one and sampling among one token are greedy search and forcing gives its score") {
  const Mock mock{random_table};
  const int64_t ngram = GENERATE(0, 2);
  for (int64_t sentence = 0; sentence < 20; ++sentence) {
    Ids greedy;
    while (greedy.size() < 6) {
      std::vector<double> next = random_table(sentence, greedy);
      for (int64_t token : {a, b}) {
        greedy.push_back(token);
        if (repeats(greedy, ngram)) next[token] = 0;
        greedy.pop_back();
      }
      const int64_t token = std::max_element(next.begin() + 1, next.end()) - next.begin();
      if (token == stop) break;
      greedy.push_back(token);
    }
    search::Options options{.beam = 1, .coverage_penalty = 0.1, .no_repeat_ngram = ngram};
    const search::Hypothesis best = mock.search({sentence}, {6}, options)[0][0];
    CHECK(best.ids == greedy);
    options.top_k = 1;
    CHECK_THROWS_WITH(mock.search({sentence}, {6}, options), Says("top_k", "for sampling"));
    CHECK_THROWS_WITH(search::sample(mock, Ids{sentence}, {{{6}}}), Says("start and the end"));
    CHECK(search::sample(mock, Ids{sentence}, Mock::request({6}), options)[0].ids == greedy);
    if (greedy.size() == 6) continue;
    CHECK(search::force(mock, Ids{sentence}, Mock::request({1}), {greedy}, options)[0].score == Approx(best.score));
  }
}

TEST_CASE("a likely early end does not beat a better mean") {
  const Mock mock{[](int64_t, const Ids& tokens) -> std::vector<double> {
    if (tokens.empty()) return {0, 0.55, 0.45, 0};
    return tokens.size() == 1 ? std::vector<double>{0, 0, 0, 1} : std::vector<double>{0, 1, 0, 0};
  }};
  const search::Hypothesis best = mock.search({0}, {10}, {.beam = 2, .attention = true})[0][0];
  CHECK(best.ids == Ids{a, b});
  CHECK(best.score == Approx(-0.266169));
  CHECK(best.length == 3);
  CHECK_THAT(argmax(best.attention, 1), Near({start, a}));
}

TEST_CASE("sampling follows the distribution that temperature and top-k and top-p leave") {
  // Without the banned start, the end, a and b have 0.2, 0.5 and 0.3.
  const Mock mock{[](int64_t, const Ids&) { return std::vector{0.5, 0.1, 0.25, 0.15}; }};
  using Case = std::pair<search::Options, std::array<double, 3>>;
  const auto [options, expected] = GENERATE(
      Case{{}, {0.2, 0.5, 0.3}}, Case{{.temperature = 0.5}, {4 / 38.0, 25 / 38.0, 9 / 38.0}},
      Case{{.top_k = 2}, {0, 0.625, 0.375}}, Case{{.top_p = 0.6}, {0, 0.625, 0.375}}, Case{{.top_p = 0.4}, {0, 1, 0}});
  constexpr int draws = 2000;
  std::array<double, 3> counts{};
  for (const search::Hypothesis& drawn : search::sample(mock, Ids(draws, 0), Mock::request(Ids(draws, 1)), options)) {
    ++counts.at(drawn.ids.empty() ? 0 : drawn.ids[0] - 1);
  }
  for (size_t i = 0; i < 3; ++i) {
    const double p = expected.at(i);
    CHECK(std::abs(counts.at(i) - draws * p) <= 4 * std::sqrt(draws * p * (1 - p)));
  }
}

TEST_CASE("search refuses bad options and a model that gives NaN") {
  const Mock broken{[](int64_t, const Ids&) { return std::vector(width, not_a_number); }};
  CHECK_THROWS_WITH(broken.search({0}, {3}, {}), Says("NaN"));
  CHECK_THROWS_WITH(search::sample(broken, Ids{0}, Mock::request({3})), Says("NaN"));
  CHECK_THROWS_WITH(broken.search({0}, {3}, {.beam = 0}), Says("beam", "0"));
  CHECK_THROWS_WITH(search::sample(broken, Ids{0}, Mock::request({3}), {.temperature = 0}), Says("temperature"));
  CHECK_THROWS_WITH(search::force(Mock{random_table}, Ids{0}, Mock::request({3}), {{7}}), Says("id 7"));
}

TEST_CASE("a beam keeps the best extensions even where they all follow one row") {
  constexpr int64_t tokens = 120, beam = 50;
  const double spread = GENERATE(0.5, 8.0);  // the greater, the fewer first tokens are likely
  const auto table = [&](int64_t, const Ids& ids) {
    Generator generator(ids.empty() ? 0 : ids[0]);
    const Tensor logits = randn({tokens}, generator, DType::f64) * (ids.empty() ? spread : 1);
    return softmax(where(arange(tokens) > stop, logits, -1e9), 0).to_vector<double>();
  };
  const auto best_of = [&](const std::vector<std::pair<double, Ids>>& prefixes) {
    std::vector<std::pair<double, Ids>> all;
    for (const auto& [probability, ids] : prefixes) {
      for (int64_t token = 0; const double next : table(0, ids))
        all.emplace_back(probability * next, ids).second.push_back(token++);
    }
    std::ranges::sort(all, std::greater());
    all.resize(beam);
    return all;
  };
  const auto expected = best_of(best_of({{1, {}}}));
  const auto found = Mock{table}.search({0}, {2}, {.beam = beam, .n_best = beam})[0];
  REQUIRE(found.size() == expected.size());
  for (size_t k = 0; k < found.size(); ++k) CHECK(found[k].ids == expected[k].second);
}

TEST_CASE("a loop that is stopped beats an output that has ended unless loops are shunned") {
  const Mock mock{[](int64_t, const Ids& ids) {
    return ids.empty() ? std::vector<double>{0, 0.5, 0.5, 0} : std::vector<double>{0, 0, 1, 0};
  }};
  search::Request request = Mock::request({12});
  CHECK(search::beam_search(mock, Ids{0}, request)[0][0].ids == Ids(12, a));
  request.shuns_loops = true;
  CHECK(search::beam_search(mock, Ids{0}, request)[0][0].ids.empty());
  request.sentences[0].max_length = 4;  // too short to be a loop
  CHECK(search::beam_search(mock, Ids{0}, request)[0][0].ids == Ids(4, a));
}
