// Seeded trials over random shapes, strides and expressions.
#include "records.h"
#include "testing.h"

namespace {

class Random {
 public:
  explicit Random(uint64_t seed) : generator_(seed) {}

  int64_t below(int64_t bound) { return static_cast<int64_t>(generator_() % bound); }

  Shape shape(int64_t rank, int64_t largest) {
    Shape result;
    while (result.size() < rank) result.push_back(below(16) == 0 ? 0 : 1 + below(largest));
    return result;
  }

  /// A shape that broadcasts to `whole`.
  Shape part_of(const Shape& whole) {
    Shape shape;
    for (int64_t size : whole) shape.push_back(below(3) == 0 ? 1 : size);
    while (!shape.empty() && below(4) == 0) shape.erase(0);
    return shape;
  }

  /// Normal values, with two dimensions swapped in memory and one cut out of a longer one.
  Tensor values(const Shape& shape) {
    if (shape.empty()) return randn(shape, generator_, DType::f64);
    const int64_t a = below(shape.size()), b = below(shape.size()), cut = below(shape.size()), step = 1 + below(2);
    Shape stored = shape;
    stored[cut] = 1 + step * shape[cut];
    std::swap(stored[a], stored[b]);
    return slice(transpose(randn(stored, generator_, DType::f64), a, b), cut, 1, INT64_MAX, step);
  }

  /// A smooth function of square matrices, which uses its inputs and its own parts more than once.
  Tensor expression(Inputs pool) {
    for (int n = 0; n < 8; ++n) {
      const Tensor a = pool[below(std::ssize(pool))], b = pool[below(std::ssize(pool))];
      const Inputs choices{a + b,
                           a - mean(b, 0),
                           tanh(a * b),
                           a / (1 + square(b)),
                           sigmoid(matmul(a, b)),
                           transpose(a, 0, 1),
                           softmax(a, below(2)),
                           sin(linear(a, b, select(a, 1, 0))),
                           cat({slice(a, 0, 1), slice(b, 0, 0, 1)}),
                           expand(sum(a, 1, true), a.shape()) / 3};
      pool.push_back(choices[below(std::ssize(choices))]);
    }
    return sum(stack(pool), 0);
  }

 private:
  Generator generator_;
};

void trials(uint64_t count, const std::function<void(Random&)>& trial) {
  const Threads threads(3);
  for (uint64_t seed = 0; seed < count; ++seed) {
    INFO("seed " << seed);
    Random random(seed);
    trial(random);
  }
}

}  // namespace

TEST_CASE("arithmetic broadcasts over any shapes and strides") {
  trials(200, [](Random& random) {
    const Shape shape = random.shape(random.below(5), 5);
    const Inputs inputs{random.values(shape), random.values(random.part_of(shape))};
    const auto op = OP(tanh(x[1]) * x[0] - x[1]);
    CHECK_THAT(op(inputs), Near(tabulate(shape, inputs, ORACLE(std::tanh(x[1][i]) * x[0][i] - x[1][i])), 1e-14));
    if (shape.numel() > 0) CHECK_THAT(gradcheck(op, inputs), Passes());
  });
}

TEST_CASE("sums cover any dimensions of any layout") {
  trials(100, [](Random& random) {
    const Tensor x = random.values(random.shape(3, random.below(10) == 0 ? 80 : 6));
    Ids dims{random.below(3)};
    if (random.below(2) == 0) dims.push_back((dims[0] + 1 + random.below(2)) % 3);
    Shape kept = x.shape();
    for (int64_t dim : dims) kept[dim] = 1;
    std::vector<double> expected(kept.numel());
    const Values values(x), places(reshape(arange(kept.numel()), kept));
    each_index(x.shape(), [&](const Shape& i) { expected[places.id(i)] += values[i]; });
    CHECK_THAT(sum(x, dims, true), Near(tensor(expected, kept), 1e-12));
  });
}

TEST_CASE("products are right at any size and layout") {
  trials(60, [](Random& random) {
    const Shape size = random.shape(3, random.below(4) == 0 ? 110 : 20);
    const int64_t count = 1 + random.below(2), m = size[0], inner = size[1], n = size[2];
    const Inputs inputs{random.values({count, m, inner}),
                        random.values(random.below(2) == 0 ? Shape{count, inner, n} : Shape{inner, n})};
    const Tensor expected =
        tabulate({count, m, n}, inputs, ORACLE(total(inner, TERM((x[0][{i[0], i[1], k}] * x[1][{i[0], k, i[2]}])))));
    CHECK_THAT(matmul(inputs[0], inputs[1]), Near(expected, 1e-12));
  });
}

TEST_CASE("random expressions pass gradcheck") {
  trials(40, [](Random& random) {
    const Inputs inputs{random.values({3, 3}), random.values({3, 3})};
    CHECK_THAT(gradcheck([&](const Inputs& x) { return Random(random).expression(x); }, inputs), Passes());
  });
}

TEST_CASE("large ops give the same on three threads as on one", "[threads]") {
  const Tensor x = noise({300, 700}), ids = cast(abs(noise({900})) * 40, DType::i64), weight = noise({2800, 700}) / 30;
  const std::vector<std::function<Tensor(const Tensor&)>> ops{
      [&](const Tensor& a) { return tanh(transpose(a, 0, 1)) * select(a, 1, 0); },
      [&](const Tensor& a) { return softmax(a, 0) * layer_norm(a); },
      [&](const Tensor& a) { return amax(a, 0) * norm(a, 0); },
      [&](const Tensor& a) { return square(embedding(ids, a)); },
      [&](const Tensor& a) { return topk(a, 5).values; },
      [&](const Tensor& a) { return cross_entropy(a, slice(ids, 0, 0, 300), {.label_smoothing = 0.1}); },
      [&](const Tensor& a) {
        return lstm_cell(slice(a, 0, 0, 20), {}, {weight, weight}).h;
      },
  };
  for (const auto& op : ops) {
    const Threads one(1);
    const Tensor y = op(x), dx = gradient(op, x);
    const Threads three(3);
    CHECK_THAT(op(x), Near(y, 1e-12));
    CHECK_THAT(gradient(op, x), Near(dx, 1e-12));
  }
}
