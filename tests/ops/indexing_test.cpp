// The edges of the ops for indices, graphs and images, and the short spellings.
#include "testing.h"

TEST_CASE("a tensor takes an index and binds its sizes and its chunks") {
  const Tensor table = reshape(cast(arange(12), DType::f32), {2, 6});
  CHECK_THAT(table[-1][2], Near({8}));
  CHECK_THAT(gradient(OF_X(x[1]), f32({5, 6})), Near({0, 1}));
  CHECK_THROWS_WITH(table[2], Says("index 2", "[2, 6]"));

  const auto [rows, columns] = table.sizes<2>();
  CHECK(Ids{rows, columns} == Ids{2, 6});
  CHECK_THROWS_WITH(table.sizes<3>(), Says("[2, 6]", "3 dimensions"));

  const auto [q, k, v] = chunk<3>(table, -1);
  CHECK_THAT(k, Near({2, 3, 8, 9}));
  CHECK_THROWS_WITH(chunk<4>(table, -1), Says("[2, 6]", "4 equal parts"));
  CHECK(split(table, 4, 1).size() == 2);
  CHECK(split(table, INT64_MAX, 1).size() == 1);
  CHECK_THROWS_WITH(split(table, 0), Says("split", "positive"));
}

TEST_CASE("one bound keeps integers exact") {
  CHECK(clamp_min(i64({-5, INT64_MAX}), 0).to_vector<int64_t>() == Ids{0, INT64_MAX});
  CHECK(clamp_max(i64({-5, 9}), 2).to_vector<int64_t>() == Ids{-5, 2});
}

TEST_CASE("the padding row starts as zeros and is read but never learns") {
  ParameterStore params;
  const nn::Embedding table(params.root(), 4, 2, {.padding_idx = -3});
  CHECK_THAT(table(i64({1})), Near({0, 0}));
  CHECK(all(table(i64({0, 2, 3})) != 0).item<bool>());
  const Tensor weight = f32({1, 2, 3}, {3, 1});
  CHECK_THAT(embedding(i64({1, 2}), weight, 1), Near({2, 3}));
  CHECK_THAT(gradient(OF_X(embedding(i64({1, 2, 1, 2}), x, 1)), weight), Near({0, 0, 2}));
  CHECK_THROWS_WITH(embedding(i64({1}), weight, 3), Says("padding_idx 3"));
  CHECK_THROWS_WITH(nn::Embedding(params.root() / "other", 4, 2, {.padding_idx = 4}), Says("padding_idx 4"));
}

TEST_CASE("a norm may have no weights") {
  ParameterStore params;
  const Tensor x = f32({1, 3}, {1, 2});
  CHECK_THAT(nn::LayerNorm(params.root() / 0, 2, {.eps = 0, .affine = false})(x), Near({-1, 1}));
  CHECK_THAT(nn::GroupNorm(params.root() / 1, 1, 2, {.eps = 0, .affine = false})(x), Near({-1, 1}));
  CHECK_THAT(nn::RMSNorm(params.root() / 2, 2, {.affine = false})(x), Near(x / std::sqrt(5)));
  CHECK_THAT(nn::BatchNorm(params.root() / 3, 2, {.eps = 0, .affine = false})(x), Near(x));
  CHECK(params.parameters().empty());
}

TEST_CASE("scatter_reduce shares a tie and multiplies through zeros") {
  const Tensor index = i64({0, 0, 1, 1, 2, 2});
  const auto by = [&](ScatterReduction reduction) {
    return [&, reduction](const Tensor& x) { return scatter_reduce(f32({9, 9, 9}), 0, index, x, reduction, {false}); };
  };
  const Tensor values = f32({5, 5, 0, 3, 0, 0});
  CHECK_THAT(gradient(by(ScatterReduction::amax), values), Near({0.5, 0.5, 0, 1, 0.5, 0.5}));
  CHECK_THAT(gradient(by(ScatterReduction::prod), values), Near({5, 5, 3, 0, 0, 0}));
  CHECK_THAT(by(ScatterReduction::amin)(f32({1, not_a_number, not_a_number, 1, 2, 1})),
             Near({not_a_number, not_a_number, 1}));
  CHECK_THROWS_WITH(hessian(OF_X(sum(by(ScatterReduction::prod)(x))), values),
                    Says("scatter_reduce", "first derivative"));
  CHECK_THROWS_WITH(scatter_reduce(zeros({2}), 0, index, values, ScatterReduction::sum),
                    Says("scatter_reduce", "index 2"));

  const Tensor one_zero = f32({5, 4, 0, 3, 1, 2});
  const Tensor partners = cast(one_hot(i64({1, 0, 3, 2, 5, 4}), 6), DType::f32);
  CHECK_THAT(hessian(OF_X(sum(by(ScatterReduction::prod)(x))), one_zero), Near(partners));
}

TEST_CASE("a mean by an expanded index counts each row once") {
  const Tensor index = expand(i64({1, 1, 0}, {3, 1}), {3, 2});
  CHECK_THAT(scatter_reduce(ones({3, 2}), 0, index, f32({1, 2, 3, 4, 5, 6}, {3, 2}), ScatterReduction::mean, {false}),
             Near({5, 6, 2, 3, 1, 1}));
}

TEST_CASE("a softmax over segments and a running logsumexp neither overflow nor make a NaN of -inf") {
  const Tensor scores = f32({1000, -inf, 1000, -inf, -1000});
  const Tensor segments = i64({0, 1, 0, 1, 3});
  CHECK_THAT(segment_softmax(scores, segments, 4), Near({0.5, 0, 0.5, 0, 1}));
  CHECK_THAT(gradient(OF_X(segment_softmax(x, segments, 4) * arange(5)), scores), Near({-0.5, 0, 0.5, 0, 0}));
  CHECK_THROWS_WITH(segment_softmax(scores, segments, 3), Says("segment_softmax", "index 3"));

  const Tensor x = f32({-inf, -inf, -1000, 0, 0});
  CHECK_THAT(logcumsumexp(x, 0), Near({-inf, -inf, -1000, 0, std::log(2)}));
  CHECK_THAT(gradient(OF_X(logcumsumexp(x, 0)), x), Near({0, 0, 1, 1.5, 0.5}));
  CHECK_THAT(gradient(OF_X(cumprod(x, 0)), f32({2, 0, 3})), Near({1, 8, 0}));
}

TEST_CASE("searching and counting take NaNs and empty tensors and name what is wrong") {
  CHECK_THAT(searchsorted(f32({1, 2, not_a_number}), f32({not_a_number, inf, -inf})), Near({2, 2, 0}));
  CHECK_THAT(searchsorted(i64({1, 16'777'217}), f32({1.5, 16'777'216}), {.right = true}), Near({1, 1}));
  CHECK_THAT(searchsorted(zeros({0}), f32({1})), Near({0}));
  CHECK_THROWS_WITH(searchsorted(zeros({2, 3}), zeros({3, 1})), Says("searchsorted", "[2, 3]", "[3, 1]"));
  CHECK_THAT(unique(f32({2, not_a_number, 0, -0.0, not_a_number})).counts, Near({2, 1, 1, 1}));
  CHECK(unique(zeros({0, 2})).inverse.shape() == Shape{0, 2});
  CHECK_THAT(gradient(OF_X(unique(x).values), f32({2, 1, 2})), Near({1, 1, 0}));
  CHECK_THAT(bincount(zeros({0}, DType::i64), {.minlength = 2}), Near({0, 0}));
  CHECK_THROWS_WITH(bincount(i64({1, -1})), Says("bincount", "-1"));
}

TEST_CASE("cdist gives equal rows 0 and keeps a short distance between far points") {
  const Tensor points = cast(1000 + noise({70, 3}), DType::f32);
  on_each_instruction_set([&] {
    CHECK_THAT(cdist(points, points), Near(norm(unsqueeze(points, 1) - points, -1)));
    CHECK_THAT(diagonal(cdist(points, points)), Near(zeros({70}), 0));
  });
  CHECK_THAT(gradient(OF_X(cdist(x, x)), f32({1000, 1000, 1003, 1004}, {2, 2})), Near({-1.2, -1.6, 1.2, 1.6}));
}

TEST_CASE("grid_sample gives zeros far outside and a NaN for a point that is one") {
  const Tensor image = f32({1, 2, 3, 4}, {1, 1, 2, 2});
  const Tensor grid = f32({0, 0, 1e30, 0, 0, -inf, not_a_number, 0, -1, -1}, {1, 1, 5, 2});
  CHECK_THAT(grid_sample(image, grid), Near({2.5, 0, 0, not_a_number, 0.25}));
  CHECK_THAT(grid_sample(image, grid, {.mode = Interpolation::nearest}), Near({1, 0, 0, 0, 1}));
  CHECK_THROWS_WITH(grid_sample(image, zeros({1, 2, 2, 3})), Says("grid_sample", "[1, 2, 2, 3]"));
  CHECK_THROWS_WITH(grid_sample(image, grid, {.mode = Interpolation::cubic}), Says("linear or nearest"));
}

TEST_CASE("the ops for images name what does not fit") {
  const Tensor x = zeros({2, 6, 3, 3});
  CHECK_THROWS_WITH(pixel_shuffle(x, 2), Says("pixel_shuffle", "[2, 6, 3, 3]"));
  CHECK_THROWS_WITH(unfold(x, 4), Says("unfold", "spans 4"));
  CHECK_THROWS_WITH(interpolate(x, 5, Interpolation::nearest, {.align_corners = true}), Says("align_corners"));
  CHECK_THROWS_WITH(dropout2d(zeros({2, 6})), Says("dropout2d", "[2, 6]"));
  CHECK_THAT(dropout2d(x + 1), Near(x + 1, 0));
}

TEST_CASE("padding goes round several times and cuts") {
  CHECK_THAT(pad(f32({1, 2}), {3, 5}, {Padding::circular}), Near({2, 1, 2, 1, 2, 1, 2, 1, 2, 1}));
  CHECK_THAT(gradient(OF_X(pad(x, {3, 4}, {Padding::circular})), f32({1, 2})), Near({4, 5}));
  CHECK_THAT(pad(f32({1, 2, 3}), {-2, 2}, {Padding::reflect}), Near({3, 2, 1}));
  CHECK_THAT(pad(f32({1, 2, 3, 4}, {2, 2}), {1, 0, 0, 1}, {Padding::replicate}), Near({1, 1, 2, 3, 3, 4, 3, 3, 4}));
}

TEST_CASE("a list of one size is a list to split") {
  CHECK(split(ones({6}), {6}).size() == 1);
  CHECK_THROWS_WITH(split(ones({6}), {2}), Says("split", "6"));
}

TEST_CASE("cat puts back what split took apart whatever the widths", "[threads]") {
  const Threads threads(3);
  for (const int64_t rows : {1, 3, 700}) {
    for (const Ids& widths : {Ids{1, 0, 7, 130}, Ids{5000, 0, 1, 9001}, Ids(300, 31)}) {
      const int64_t width = sum(tensor(widths)).item<int64_t>();
      if (rows * width > 1 << 20) continue;
      for (const DType dtype : {DType::f32, DType::i64, DType::boolean}) {
        const Tensor whole = cast(reshape(remainder(arange(rows * width), 1009), {rows, width}), dtype);
        std::vector<Tensor> parts = split(whole, widths, 1);
        for (Tensor& part : parts) part = clone(part);
        CHECK(all(cat(parts, 1) == whole).item<bool>());
      }
    }
  }
}

TEST_CASE("the top of a long row is the start of its stable sort among ties and NaNs and infinities") {
  const Tensor rows = cast(noise({5, 3001}), DType::f32);
  rows[1].assign(round(rows[1]));
  rows[2].assign(where(rows[2] > 0, 0, -inf));
  rows[3].assign(where(remainder(arange(3001), 700) == 3, not_a_number, rows[3]));
  rows[4].assign(where(remainder(arange(3001), 1000) == 999, inf, -inf));
  const Tensor order = argsort(rows, 1, true);
  on_each_instruction_set([&] {
    for (const int64_t k : {2, 10, 32}) CHECK_THAT(topk(rows, k).indices, Near(slice(order, 1, 0, k), 0));
  });
}
