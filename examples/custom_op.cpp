// An op of your own, with a forward pass in plain C++, and what gradcheck says when its derivative has a slip.
#include <reel/reel.h>

#include <cmath>

using namespace reel;

// Lambert's W, the w that solves w exp(w) = x, for x >= 0. Differentiating that equation gives the slope, so the tape
// never sees the iterations.
Tensor lambert_w(const Tensor& x, bool with_slip = false) {
  std::vector<double> values = x.to_vector<double>();
  for (double& value : values) {
    double w = std::log1p(value);
    for (int i = 0; i < 30; ++i) w -= (w - value * std::exp(-w)) / (1 + w);  // Newton's method
    value = w;
  }
  const Tensor y = cast(tensor(values, x.shape()), x.dtype());
  return record("lambert_w", {x}, y, saving(y), [=](Backward& b, const Tensor& w) {
    b.add(0, b.grad() * exp(-w) / (with_slip ? w : 1 + w));  // written in ops, so it has derivatives too
  });
}

int main() {
  Generator generator(1);
  const Tensor x = randn({2, 3}, generator);
  const auto model = [](bool with_slip) {
    return [=](const Tensor& x) { return log_softmax(sqrt(lambert_w(softplus(x), with_slip)), -1); };
  };
  const GradcheckReport right = gradcheck(model(false), x, {.order = 2});
  const GradcheckReport wrong = gradcheck(model(true), x);
  fmt::print("{}\n{}\n", right, wrong);
  return right.ok() && !wrong.ok() ? 0 : 1;
}
