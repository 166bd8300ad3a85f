#include "testing.h"

TEST_CASE("a tensor over a caller's memory copies nothing in either direction") {
  std::vector<float> values{1, 2, 3, 4, 5, 6};
  const Tensor x = from_blob(values.data(), {2, 3});
  CHECK(x.data<float>() == values.data());
  values[0] = 10;
  CHECK_THAT(sum(x, 1), Near({15, 15}));
  x[1].assign(zeros({}));
  CHECK(values == std::vector<float>{10, 2, 3, 0, 0, 0});

  // Two tensors over one buffer overlap, though they share no storage.
  from_blob(values.data() + 1, {3}).assign(from_blob(values.data(), {3}));
  CHECK(values == std::vector<float>{10, 10, 2, 3, 0, 0});
}

TEST_CASE("its owner or its deleter lasts as long as its last view") {
  auto owner = std::make_shared<std::vector<int64_t>>(4, 7);
  const std::weak_ptr watcher = owner;
  Tensor view = from_blob(owner->data(), {2, 2}, owner)[1];
  owner.reset();
  CHECK(view.to_vector<int64_t>() == Ids{7, 7});
  view = Tensor();
  CHECK(watcher.expired());

  std::array<double, 2> values{};
  int deletions = 0;
  const auto deleter = [&](const double*) { ++deletions; };
  view = from_blob(values.data(), {2}, deleter);
  CHECK(deletions == 0);
  view = Tensor();
  CHECK(deletions == 1);
  CHECK_THROWS_WITH(from_blob(values.data(), {-2}, deleter), Says("-2"));
  CHECK(deletions == 2);
  CHECK_THROWS_WITH(from_blob(static_cast<float*>(nullptr), {2}), Says("from_blob", "null"));
}

TEST_CASE("backward notices a write to a caller's memory and never writes there") {
  std::vector<float> values{1, 2};
  Tape tape;
  const Tensor x = tape.watch(ones({2}));
  const Tensor twice = record("twice", {x}, ones({2}), saving(), [&](Backward& b) {
    b.add(0, from_blob(values.data(), {2}));
    b.add(0, ones({2}));
  });
  CHECK_THAT(tape.grad(sum(twice), {x})[0], Near({2, 3}));
  CHECK(values == std::vector<float>{1, 2});

  const Tensor y = sum(x * from_blob(values.data(), {2}));
  values[0] = 5;
  CHECK_THROWS_WITH(tape.backward(y), Says("changed"));
}
