#include <reel/models/search/beam_search.h>
#include <reel/models/search/sampling.h>

#include "testing.h"

namespace {

/// Of 5 tokens, the one after the last has 0.6 and the others 0.1 each, so greedy search counts up.
search::Prediction counting(const Ids&, const std::vector<Ids>& rows) {
  Ids next;
  for (const Ids& row : rows) next.push_back((row.back() + 1) % 5);
  return {log(0.1 + 0.5 * cast(one_hot(tensor(next), 5), DType::f64))};
}

/// The best output for each sentence: by a beam of 1, by a beam of 3, or by sampling from the likeliest token alone.
std::vector<search::Hypothesis> found_by(int way, const search::Request& request, search::Options options = {}) {
  const search::Decoder decoder = search::Decoder::uncached(request, counting);
  if (way == 0) {
    options.top_k = 1;
    return search::sample(decoder, request, options);
  }
  options.beam = way;
  std::vector<search::Hypothesis> best;
  for (const auto& list : search::beam_search(decoder, request, options)) best.push_back(list[0]);
  return best;
}

}  // namespace

TEST_CASE("each row has its own prompt and prefix and there may be any number of ends") {
  const int way = GENERATE(0, 1, 3);
  search::Request request{{{.max_length = 4, .prompt = {3, 0}}, {.max_length = 4, .prompt = {4}, .prefix = {4, 0}}}};
  request.ends = Ids{};
  auto found = found_by(way, request);
  CHECK(found[0].ids == Ids{1, 2, 3, 4});
  CHECK(found[1].ids == Ids{4, 0, 1, 2});
  CHECK(found[1].log_prob == Approx(2 * std::log(0.6)));
  CHECK(found[1].cut);

  request.ends = Ids{4, 2};  // within the prefix, 4 ends nothing
  found = found_by(way, request);
  CHECK(found[0].ids == Ids{1});
  CHECK(found[1].ids == Ids{4, 0, 1});
  CHECK_FALSE(found[1].cut);
}

TEST_CASE("an end can be held off and forced") {
  const int way = GENERATE(0, 1);
  search::Request request{{{.max_length = 4, .prompt = {3}, .min_length = 2}}};
  request.end = 4;
  request.forces_end = true;
  request.renormalizes = true;
  const search::Hypothesis found = found_by(way, request)[0];
  CHECK(found.ids == Ids{0, 1, 2});
  CHECK(found.log_prob == Approx(std::log(0.1 / 0.4 * 0.6 / 0.9 * 0.6)));
  CHECK((found.length == 4 && found.cut));
}

TEST_CASE("the rules against repeats see the prompt") {
  const int way = GENERATE(0, 1);
  search::Request request{{{.max_length = 1, .prompt = {0, 1, 0}}}};
  request.ends = Ids{};
  CHECK(found_by(way, request)[0].ids == Ids{1});
  CHECK(found_by(way, request, {.no_repeat_ngram = 2})[0].ids == Ids{0});
  CHECK(found_by(way, request, {.repetition_penalty = 4})[0].ids == Ids{1});  // 4 log 0.6 is above log 0.1
  CHECK(found_by(way, request, {.repetition_penalty = 5})[0].ids == Ids{2});
}

TEST_CASE("a callback gets each token and may stop its row") {
  const int way = GENERATE(0, 1);
  search::Request request{{{.prompt = {0}}, {.prompt = {2}}}};
  request.end = 4;
  std::vector<Ids> seen(2);
  request.on_token = [&](int64_t sentence, int64_t token) {
    seen[sentence].push_back(token);
    return token != 2;
  };
  const auto found = found_by(way, request);
  CHECK(seen == std::vector<Ids>{{1, 2}, {3}});
  CHECK((found[0].ids == seen[0] && found[0].cut));
  CHECK((found[1].ids == seen[1] && !found[1].cut));
  CHECK_THROWS_WITH(found_by(3, request), Says("on_token", "beam of 1"));
}
