#include "testing.h"

namespace {

struct Slips {
  bool ignores_strides = false;
  bool forgets_to_sum = false;
  bool returns_f64 = false;
  bool is_first_order = false;
  bool captures = false;
};

/// a * b^2, with its forward pass on Reel's threads
FunctionOfMany scaled_square(Slips slips) {
  return [slips](const std::vector<Tensor>& x) {
    const Tensor a = cast(detach(x[0]), DType::f64), b = cast(detach(x[1]), DType::f64);
    const Shape shape = (detach(x[0]) + detach(x[1])).shape();
    const auto dense = [&](const Tensor& u) {
      return slips.ignores_strides && u.shape() == shape ? u : clone(expand(u, shape));
    };
    const Tensor left = dense(a), right = dense(b), y = empty(shape, DType::f64);
    y.write<double>([&](double* out) {
      parallel_for(y.numel(), 10'000, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) out[i] = left.data<double>()[i] * std::pow(right.data<double>()[i], 2);
      });
    });
    const auto derivative = [slips, b](Backward& back, const Tensor& u, const Tensor& saved) {
      if (slips.is_first_order) back.first_order_only();
      const Tensor v = slips.captures ? cast(b, saved.dtype()) : saved;
      const auto add = [&](size_t input, const Tensor& like, Tensor gradient) {
        while (gradient.dim() > like.dim() && !slips.forgets_to_sum) gradient = sum(gradient, 0);
        for (int64_t d = 0; d < like.dim() && !slips.forgets_to_sum; ++d) {
          if (like.size(d) == 1) gradient = sum(gradient, d, true);
        }
        back.add(input, gradient);
      };
      const Tensor g = cast(back.grad(), u.dtype());
      add(0, u, g * square(v));
      add(1, v, 2 * g * u * v);
    };
    return record("scaled_square", x, slips.returns_f64 ? y : cast(y, x[0].dtype()), saving(x[0], x[1]), derivative);
  };
}

OpReport checked(Slips slips) { return check_op(scaled_square(slips), {noise({3, 5}), noise({3, 5})}); }

}  // namespace

TEST_CASE("check_op passes a sound op and lists what it refuses") {
  const OpReport sound = checked({});
  CHECK_THAT(sound, Passes());
  REQUIRE(sound.refusals.size() == 1);
  CHECK_THAT(sound.refusals[0], Says("f32 beside f64"));

  const OpReport first_order = checked({.is_first_order = true});
  CHECK_THAT(first_order, Passes());
  CHECK_THAT(to_string(first_order), Says("refuses derivatives up to order 3"));
}

TEST_CASE("check_op finds each of the usual slips") {
  CHECK_THAT(to_string(checked({.ignores_strides = true})), Says("failed", "transposed", "expanded"));
  CHECK_THAT(to_string(checked({.forgets_to_sum = true})), Says("failed", "input 1 of shape [5] beside [3, 5]"));
  CHECK_THAT(to_string(checked({.returns_f64 = true})), Says("failed", "the output is f64"));
  CHECK_THAT(to_string(checked({.captures = true})), Says("failed", "scaled_square", "order 2"));

  const auto fails_when_empty = [](const Tensor& x) {
    return record("first", {x}, clone(detach(x)), saving(),
                  [](Backward& b) { b.add(0, b.grad() + 0 * max(detach(b.grad()))); });
  };
  CHECK_THAT(to_string(check_op(fails_when_empty, noise({3, 2}))), Says("failed", "an empty batch"));
}
