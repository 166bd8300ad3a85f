#include <reel/models/search/beam_search.h>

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
    return {stack(rows), unsqueeze(cast(tokens, DType::f64), 1)};
  }

  static State reorder(const State& state, const search::Selection& selection) {
    State next;
    for (int64_t row : selection.rows.to_vector<int64_t>()) next.push_back(state[row]);
    return next;
  }

  std::vector<search::Hypothesis> search(const Ids& sentences, const Ids& limits, int64_t beam) const {
    return search::beam_search(*this, sentences, limits, {beam, start, stop, {start}, true});
  }
};

std::vector<double> random_table(int64_t sentence, const Ids& tokens) {
  uint64_t seed = sentence;
  for (int64_t token : tokens) seed = Generator(seed)() + token;
  Generator generator(seed);
  return softmax(randn({width}, generator, DType::f64), 0).to_vector<double>();
}

search::Hypothesis exhaustive(int64_t sentence, int64_t limit, const Ids& prefix = {}, double so_far = 0) {
  const std::vector<double> next = random_table(sentence, prefix);
  const auto length = static_cast<double>(prefix.size() + 1);
  search::Hypothesis best{prefix, (so_far + std::log(next[stop])) / length, {}};
  for (int64_t token : {a, b}) {
    Ids longer = prefix;
    longer.push_back(token);
    const double sum = so_far + std::log(next[token]);
    const auto other = std::ssize(longer) == limit ? search::Hypothesis{longer, sum / length, {}}
                                                   : exhaustive(sentence, limit, longer, sum);
    if (other.score > best.score) best = other;
  }
  return best;
}

}  // namespace

TEST_CASE("a wide beam agrees with exhaustive search and caps each sentence alone") {
  const Ids sentences = arange(30).to_vector<int64_t>();
  Ids limits;
  for (int64_t sentence : sentences) limits.push_back(1 + sentence % 5);
  const auto found = Mock{random_table}.search(sentences, limits, 48);
  for (int64_t i : sentences) {
    CHECK(found[i].ids == exhaustive(i, limits[i]).ids);
    CHECK(found[i].score == Approx(exhaustive(i, limits[i]).score));
  }
}

TEST_CASE("a beam of one is greedy search") {
  for (int64_t sentence = 0; sentence < 20; ++sentence) {
    Ids greedy;
    while (greedy.size() < 6) {
      const std::vector<double> next = random_table(sentence, greedy);
      const int64_t token = std::max_element(next.begin() + 1, next.end()) - next.begin();
      if (token == stop) break;
      greedy.push_back(token);
    }
    CHECK(Mock{random_table}.search({sentence}, {6}, 1)[0].ids == greedy);
  }
}

TEST_CASE("a likely early end does not beat a better mean") {
  const Mock mock{[](int64_t, const Ids& tokens) -> std::vector<double> {
    if (tokens.empty()) return {0, 0.55, 0.45, 0};
    return tokens.size() == 1 ? std::vector<double>{0, 0, 0, 1} : std::vector<double>{0, 1, 0, 0};
  }};
  const search::Hypothesis best = mock.search({0}, {10}, 2)[0];
  CHECK(best.ids == Ids{a, b});
  CHECK(best.score == Approx(-0.266169));
  CHECK_THAT(best.attention, Near({start, a}));  // the mock's attention is the token that it read
}

TEST_CASE("search refuses a model that gives NaN") {
  const Mock broken{[](int64_t, const Ids&) { return std::vector(width, not_a_number); }};
  CHECK_THROWS_WITH(broken.search({0}, {3}, 2), Says("NaN"));
}
