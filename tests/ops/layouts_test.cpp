// Tensors large enough for the kernels to cut them into tiles, strips and pieces, in the layouts that models make.
#include "records.h"
#include "testing.h"

namespace {

/// By the strides alone, with no kernel.
std::vector<double> elements_of(const Tensor& x) {
  std::vector<int64_t> offsets{0};
  for (int64_t d = x.dim() - 1; d >= 0; --d) {
    const size_t count = offsets.size();
    for (size_t i = count; i < count * x.size(d); ++i) offsets.push_back(offsets[i - count] + x.strides()[d]);
  }
  std::vector<double> values(offsets.size());
  const auto read = [&](const auto* first) {
    std::ranges::transform(offsets, values.begin(), [=](int64_t i) { return first[i]; });
  };
  x.dtype() == DType::f32 ? read(x.data<float>()) : read(x.data<double>());
  return values;
}

/// Views of one shape.
Inputs layouts_of(const Shape& s, DType dtype) {
  const auto made = [&](const Shape& shape) { return cast(noise(shape), dtype); };
  return {made(s),
          transpose(made({s[0], s[2], s[1]}), 1, 2),
          permute(made({s[2], s[1], s[0]}), {2, 1, 0}),
          slice(made({s[0], s[1], 2 * s[2] + 1}), 2, 1, INT64_MAX, 2),
          slice(made({s[0], s[1], s[2] + 3}), 2, 3),
          expand(made({s[2]}), s),
          expand(made({s[1], 1}), s),
          expand(made({}), s)};
}

const std::vector<Shape> shapes{{2, 37, 150}, {17, 130, 3}, {1, 2, 4500}, {1500, 3, 5}};

}  // namespace

TEST_CASE("elementwise ops and copies read any two layouts on each instruction set", "[threads]") {
  const Threads threads(3);
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const Shape& shape : shapes) {
      const Inputs views = layouts_of(shape, dtype);
      for (size_t i = 0; i < views.size(); ++i) {
        const Tensor& a = views[i];
        const Tensor& b = views[(3 * i + 1) % views.size()];
        INFO(fmt::format("strides {} and {}", a.strides(), b.strides()));
        const std::vector<double> first = elements_of(a);
        std::vector<double> greater = elements_of(b);
        std::ranges::transform(first, greater, greater.begin(), [](double u, double v) { return std::max(u, v); });
        on_each_instruction_set([&] {
          CHECK(std::ranges::equal(clone(a).to_vector<double>(), first));
          CHECK(std::ranges::equal(maximum(a, b).to_vector<double>(), greater));
          CHECK(std::ranges::equal(where(a > b, a, b).to_vector<double>(), greater));
          CHECK(std::ranges::equal(flip(flatten(flip(a, {0, 1, 2})), 0).to_vector<double>(), first));
        });
      }
    }
  }
}

TEST_CASE("an elementwise result is laid out as its permuted input and otherwise contiguous") {
  const Tensor turned = transpose(zeros({3, 5}), 0, 1);
  CHECK(relu(turned).strides() == turned.strides());
  CHECK((turned * ones({3})).strides() == turned.strides());
  CHECK(cast(turned, DType::f64).strides() == turned.strides());
  CHECK((turned + zeros({5, 3})).is_contiguous());
  CHECK(relu(expand(zeros({3}), {5, 3})).is_contiguous());
}

TEST_CASE("reductions read any layout along any dimensions", "[threads]") {
  const Threads threads(3);
  for (const Shape& shape : shapes) {
    for (const Tensor& x : layouts_of(shape, DType::f32)) {
      const std::vector<double> values = elements_of(x);
      for (const Ids& dims : {Ids{1}, Ids{2}, Ids{0, 2}}) {
        INFO(fmt::format("shape {}, strides {}, dimensions {}", shape, x.strides(), Shape(dims)));
        Shape kept = shape;
        for (int64_t d : dims) kept[d] = 1;
        std::vector<double> sums(kept.numel());
        std::vector<double> sizes(kept.numel());
        std::vector<double> greatest(kept.numel(), -inf);
        for (int64_t i = 0; i < shape.numel(); ++i) {
          const int64_t at =
              (i / shape[2] / shape[1] % kept[0] * kept[1] + i / shape[2] % kept[1]) * kept[2] + i % kept[2];
          sums[at] += values[i];
          sizes[at] += std::abs(values[i]);
          greatest[at] = std::max(greatest[at], values[i]);
        }
        CHECK_THAT(sum(x, dims, true), Near(f64(sums, kept)));
        CHECK_THAT(vector_norm(x, 1, dims, true), Near(f64(sizes, kept)));
        CHECK_THAT(amax(x, dims, true), Near(f64(greatest, kept), 0));
      }
    }
  }
}

TEST_CASE("a maximum finds a NaN anywhere in a long row") {
  on_each_instruction_set([] {
    const Tensor rows = where(eye(41, DType::boolean), not_a_number, ones({41, 41}));
    CHECK(all(isnan(amax(rows, 1)) & isnan(amin(rows, 1)) & isnan(amax(rows, 0))).item<bool>());
  });
}

TEST_CASE("short rows with gaps are copied whole at every length") {
  const Tensor whole = noise({3, 70});
  for (int64_t length = 1; length <= 65; ++length) {
    const Tensor x = slice(whole, 1, 2, 2 + length);
    const Tensor flags = slice(whole > 0, 1, 2, 2 + length);
    on_each_instruction_set([&] {
      CHECK(clone(x).to_vector<double>() == elements_of(x));
      CHECK_THAT(cast(clone(flags), DType::f64), Near(where(x > 0, ones_like(x), 0), 0));
    });
  }
}

TEST_CASE("a triangle may lie past either corner") {
  const Tensor x = i64({1, 2, 3, 4, 5, 6}, {2, 3});
  CHECK(tril(x, INT64_MAX).to_vector<int64_t>() == Ids{1, 2, 3, 4, 5, 6});
  CHECK(triu(x, INT64_MIN).to_vector<int64_t>() == Ids{1, 2, 3, 4, 5, 6});
  CHECK(tril(x, -2).to_vector<int64_t>() == Ids{0, 0, 0, 0, 0, 0});
  CHECK(triu(x, 2).to_vector<int64_t>() == Ids{0, 0, 3, 0, 0, 0});
  CHECK(triu(transpose(x, 0, 1), -1).to_vector<int64_t>() == Ids{1, 4, 2, 5, 0, 6});
}

TEST_CASE("a column that is all -inf gives zeros and a zero gradient") {
  const Tensor x = full({2, 9}, -inf);
  CHECK_THAT(softmax(x, 0), Near(zeros({2, 9})));
  CHECK_THAT(log_softmax(x, 0), Near(x));
  CHECK_THAT(gradient([](const Tensor& x) { return log_softmax(x, 0); }, x), Near(zeros({2, 9})));
}

TEST_CASE("a long row sorts as the standard library's stable sort does") {
  for (const DType dtype : {DType::f32, DType::f64, DType::i64}) {
    const Tensor x = cast(round(30 * noise({700})) * 1e3, dtype);
    const std::vector<double> values = x.to_vector<double>();
    Ids order = arange(700).to_vector<int64_t>();
    std::ranges::stable_sort(order, std::less(), [&](int64_t i) { return values[i]; });
    CHECK(argsort(x).to_vector<int64_t>() == order);
    CHECK(topk(x, 5, 0, false).indices.to_vector<int64_t>() == Ids(order.begin(), order.begin() + 5));
    std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return values[i]; });
    CHECK(argsort(x, 0, true).to_vector<int64_t>() == order);
  }
}

TEST_CASE("threads that share a scatter keep the order of its index", "[threads]") {
  const Threads threads(3);
  const Tensor source = reshape(cast(arange(int64_t{90} * 200), DType::f32), {90, 200});
  CHECK_THAT(scatter(zeros({1, 200}), 0, zeros({90, 200}, DType::i64), source), Near(slice(source, 0, -1), 0));
  CHECK_THAT(scatter(zeros({90, 1}), 1, zeros({90, 200}, DType::i64), source), Near(slice(source, 1, -1), 0));
}
