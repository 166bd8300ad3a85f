#include <thread>

#include "testing.h"

namespace {

constexpr int64_t mebibyte = 1 << 20;

/// What `body` adds to the tensors and to an empty cache, which gets every block that it frees.
int64_t footprint_of(const std::function<void()>& body) {
  set_memory_cache_limit(INT64_MAX);
  const MemoryStats before = memory_stats();
  body();
  const MemoryStats after = memory_stats();
  return after.live_bytes + after.cached_bytes - before.live_bytes;
}

}  // namespace

TEST_CASE("an error inside a threaded kernel reaches the caller", "[threads]") {
  const Threads threads(4);
  for (const int64_t spoilt : {0, 99}) {
    const auto run = [&](const auto& failure) {
      parallel_for(100, 100'000, [&](int64_t begin, int64_t end) {
        if (begin <= spoilt && spoilt < end) throw failure;  // NOLINT(misc-throw-by-value-catch-by-reference)
      });
    };
    CHECK_THROWS_AS(run(std::bad_alloc()), Error);
    CHECK_THROWS_WITH(run(std::runtime_error("mine")), "mine");
  }
  CHECK_THAT(sum(ones({1 << 20})), Near({1 << 20}));
}

TEST_CASE("the cache follows what is in use") {
  Tensor grown = empty({0});
  const Tensor piece = ones({mebibyte / 16});
  CHECK(footprint_of([&] {
          for (int step = 0; step < 200; ++step) grown = cat({grown, piece});
        }) < 200 * mebibyte);  // twice 50 are in use
  grown = {};
  for (int i = 0; i < 140'000; ++i) empty({1});
  CHECK(memory_stats().cached_bytes < 40 * mebibyte);

  const auto step = [] {  // its pages are never touched
    std::vector<Tensor> many(12);
    for (Tensor& x : many) x = empty({25 * mebibyte});
  };
  step();
  const int64_t allocations = memory_stats().system_allocations;
  step();
  if (!REEL_IS_SANITIZED) CHECK(memory_stats().system_allocations == allocations);
  set_memory_cache_limit(INT64_MAX);
}

TEST_CASE("weights earn the cache no room") {
  const Tensor weights = empty({100 * mebibyte});
  for (int i = 0; i < 140'000; ++i) empty({1});  // until earlier peaks are forgotten
  const int64_t bytes = footprint_of([] {
    for (int64_t size = mebibyte / 4; size <= 4 * mebibyte; size += size / 4) empty({size});
  });
  CHECK(bytes < 32 * mebibyte);  // 16 at most are in use, half as much again may be cached, and 4 are spare
}

TEST_CASE("small tensors may end on another thread and its cache ends with it", "[threads]") {
  set_memory_cache_limit(INT64_MAX);
  const int64_t live = memory_stats().live_bytes;
  std::vector<Tensor> made;
  std::thread([&] {
    for (int64_t i = 0; i < 5000; ++i) made.push_back(full({i % 900 + 1}, 1) + i);
  }).join();
  CHECK(memory_stats().live_bytes > live);
  int64_t wrong = 0;
  std::thread([&] {
    for (int64_t i = 0; i < 5000; ++i) wrong += any(std::exchange(made[i], {}) != i + 1).item<bool>();
  }).join();
  CHECK(wrong == 0);
  CHECK(memory_stats().live_bytes == live);
  set_memory_cache_limit(INT64_MAX);
  CHECK(memory_stats().cached_bytes <= num_threads() * mebibyte);
}

TEST_CASE("a derivative's captures are aligned and end with backward or the tape") {
  struct alignas(256) Large {
    std::array<double, 5000> values{2};
    std::shared_ptr<int> token;
  };
  const auto token = std::make_shared<int>();
  const auto doubled = [&](const Tensor& x) {
    return record("doubled", {x}, 2 * detach(x), saving(), [large = Large{.token = token}](Backward& b) {
      CHECK(reinterpret_cast<uintptr_t>(&large) % 256 == 0);
      b.add(0, large.values[0] * b.grad());
    });
  };
  for (int step = 0; step < 3; ++step) {
    Tape tape;
    const Tensor x = tape.watch(ones({})), y = doubled(doubled(x) + 1), unused = doubled(x);
    CHECK_THAT(tape.grad(y, {x})[0], Near({4}));
    CHECK(token.use_count() == 4);
    CHECK_THAT(tape.backward(y)[x], Near({4}));
    CHECK(token.use_count() == 2);
  }
  CHECK(token.use_count() == 1);
}

TEST_CASE("reductions and small selections copy no large input") {
  constexpr int64_t side = 1 << 20;
  const Tensor flags = zeros({4096, 4096}, DType::boolean);
  select(select(flags, 0, 7), 0, 9).assign(ones({}));
  const Tensor row = cast(arange(side), DType::f64), expanded = expand(row, {side, side});
  const int64_t bytes = footprint_of([&] {
    for (const Tensor& x : {flags, transpose(flags, 0, 1)}) {
      CHECK(any(x).item<bool>());
      CHECK_FALSE(all(x).item<bool>());
      CHECK(sum(x).item<int64_t>() == 1);
    }
    CHECK(nonzero(transpose(flags, 0, 1)).to_vector<int64_t>() == Ids{9, 7});
    CHECK_THAT(sum(expanded), Near({0x1p39 * (side - 1)}, 1e-15));
    CHECK_THAT(gather(expanded, 1, i64({5}, {1, 1})), Near({5}));
    CHECK_THAT(index_select(expand(f32({3}, {1}), {side * side}), 0, i64({77})), Near({3}));
  });
  CHECK(bytes < 8 * mebibyte);
}

TEST_CASE("a large reduction in pieces gives what it gives whole") {
  const Tensor x = transpose(noise({3, 1001, 801}), 0, 2), spread = expand(noise({1001, 1}), {801, 1001, 3});
  using Reduction = Tensor (*)(const Tensor&, const Dims&, bool);
  for (const Reduction reduce : std::vector<Reduction>{sum, mean, norm, amax, amin}) {
    for (const Dims& dims : {Dims{}, Dims{0}, Dims{1, 2}}) {
      for (const Tensor& input : {x, spread})
        CHECK_THAT(reduce(input, dims, false), Near(reduce(clone(input), dims, false), 1e-11));
    }
  }
}

TEST_CASE("multinomial with replacement is linear and never draws a class of weight 0") {
  Generator generator;
  const Tensor weights = cat({zeros({1}), ones({30'000}), full({30'000}, 3), zeros({1})});
  Tensor drawn;
  CHECK(footprint_of([&] { drawn = multinomial(weights, 60'000, generator, true); }) < 8 * mebibyte);
  CHECK(all((drawn > 0) & (drawn <= 60'000)).item<bool>());
  CHECK(std::abs(sum(drawn > 30'000).item<double>() - 45'000) < 5 * std::sqrt(60'000 * 0.25 * 0.75));
}

TEST_CASE("einsum contracts in an order that keeps its products small") {
  const Tensor x = ones({1024, 128}), weight = ones({4, 128, 128});
  CHECK(footprint_of([&] {
          CHECK_THAT(einsum("bi,bj,oij->bo", {x, x, weight}), Near(full({1024, 4}, 128 * 128)));
        }) < 8 * mebibyte);
}
