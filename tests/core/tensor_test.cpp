#include "testing.h"

TEST_CASE("views share their elements and clones do not") {
  const Tensor x = f32({1, 2, 3, 4, 5, 6}, {2, 3}), column = select(x, 1, 1), copy = clone(x);
  CHECK(column.strides() == Shape{3});
  CHECK_FALSE(column.is_contiguous());
  column.assign(i64({0}));
  CHECK_THAT(x, Near({1, 0, 3, 4, 0, 6}));
  CHECK_THAT(copy, Near({1, 2, 3, 4, 5, 6}));
}

TEST_CASE("assign reads an overlapping source whole before it writes") {
  const Tensor x = f32({1, 2, 3, 4}, {2, 2});
  x.assign(transpose(x, 0, 1));
  CHECK_THAT(x, Near({1, 3, 2, 4}));
  CHECK_THROWS_WITH(expand(ones({1}), {3}).assign(ones({3})), Says("expanded"));
}

TEST_CASE("tensors are made and read in every dtype") {
  CHECK(tensor<bool>({true, false}).to_vector<int64_t>() == Ids{1, 0});
  CHECK(f64({-2.7, 2.7}).to_vector<int64_t>() == Ids{-2, 2});
  CHECK(arange(5, 0, -2).to_vector<int64_t>() == Ids{5, 3, 1});
  CHECK(arange(3, 3).numel() == 0);
  CHECK(full({}, 2.5).item<double>() == 2.5);
  CHECK(reinterpret_cast<uintptr_t>(empty({3}).data<float>()) % 64 == 0);
}

TEST_CASE("an impossible tensor or reading is an error") {
  CHECK_THROWS_WITH(tensor<float>({1, 2, 3}, {2, 2}), Says("[2, 2]", "3"));
  CHECK_THROWS_WITH(zeros({-1}), Says("negative"));
  CHECK_THROWS_WITH(zeros({1 << 30, 1 << 30, 1 << 30}), Says("too many"));
  CHECK_THROWS_WITH(zeros({1, 1, 1, 1, 1, 1, 1, 1, 1}), Says("at most 8"));
  CHECK_THROWS_WITH(zeros({2}).item<float>(), Says("[2]"));
  CHECK_THROWS_WITH(zeros({2}).data<double>(), Says("f32", "f64"));
}

TEST_CASE("tensors print through fmt and long ones are abridged") {
  CHECK(fmt::format("{}", f32({1, 2, 3, 4.5}, {2, 2})) == "[[1, 2],\n [3, 4.5]] (f32 [2, 2])");
  CHECK(to_string(arange(2000)) == "[0, 1, 2, ..., 1997, 1998, 1999] (i64 [2000])");
  CHECK(to_string(ones({}) > 0) == "true (boolean [])");
}

TEST_CASE("the generator gives SplitMix64's published sequence") {
  Generator generator(1234567);
  for (uint64_t word : {6457827717110365317U, 3203168211198807973U, 9817491932198370423U}) CHECK(generator() == word);
}

TEST_CASE("random tensors have their distributions' moments") {
  // Each margin is about four standard errors.
  Generator generator(1);
  const Tensor uniform = rand({100'000}, generator), normal = randn({100'000}, generator);
  CHECK(mean(uniform).item<double>() == Approx(0.5).margin(0.004));
  CHECK(mean(square(uniform - 0.5)).item<double>() == Approx(1.0 / 12).margin(0.001));
  CHECK(mean(normal).item<double>() == Approx(0).margin(0.013));
  CHECK(mean(square(normal)).item<double>() == Approx(1).margin(0.02));
  CHECK(mean(pow(normal, 4)).item<double>() == Approx(3).margin(0.13));
  const Tensor dice = randint(1, 7, {1000}, generator);
  CHECK_THAT(stack({min(dice), max(dice)}), Near({1, 6}));
}

TEST_CASE("freed memory is reused up to the cache's limit") {
  const int64_t live = memory_stats().live_bytes;
  {
    const Tensor x = empty({1 << 20});
    CHECK(memory_stats().live_bytes == live + (4 << 20));
  }
  CHECK(memory_stats().live_bytes == live);
  CHECK(memory_stats().peak_bytes >= live + (4 << 20));
#ifndef __SANITIZE_ADDRESS__
  const int64_t allocations = memory_stats().system_allocations;
  empty({1'000'000});
  CHECK(memory_stats().system_allocations == allocations);
#endif
  set_memory_cache_limit(1 << 20);
  empty({1 << 20});
  CHECK(memory_stats().cached_bytes <= 1 << 20);
  set_memory_cache_limit(1 << 30);
}

TEST_CASE("eye and linspace give their definitions") {
  CHECK_THAT(eye(2), Near(f32({1, 0, 0, 1}, {2, 2}), 0));
  CHECK_THAT(linspace(1, -1, 5), Near({1, 0.5, 0, -0.5, -1}, 0));
  CHECK_THAT(linspace(3, 4, 1), Near({3}, 0));
}

TEST_CASE("randperm makes each order equally often") {
  Generator generator(1);
  std::map<Ids, int> counts;
  for (int i = 0; i < 6000; ++i) ++counts[randperm(3, generator).to_vector<int64_t>()];
  CHECK(counts.size() == 6);
  for (const auto& [order, count] : counts) {
    CHECK(std::ranges::is_permutation(order, Ids{0, 1, 2}));
    CHECK(std::abs(count - 1000) < 120);  // four deviations
  }
}
