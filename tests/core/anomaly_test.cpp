#include "testing.h"

namespace {

/// What an error says of a line of this file, which is built with -g.
std::string line(int number) { return REEL_HAS_BACKTRACE ? fmt::format("anomaly_test.cpp:{}", number) : ""; }

}  // namespace

TEST_CASE("an anomaly names the first op to make a NaN or an infinity and its line") {
  const DetectAnomaly detect;
  CHECK_THROWS_WITH(exp(sqrt(f32({1, -1}))), Says("sqrt", "made a NaN", "[2]", line(__LINE__)));
  CHECK_THROWS_WITH(0 * exp(f32({100})), Says("exp", "made an infinity", line(__LINE__)));
  CHECK_THROWS_WITH(f32({inf}) - f32({inf}), Says("subtract", "made a NaN", "with an infinity"));
  CHECK_THROWS_WITH(tensor<double>({not_a_number}) + 1, Says("add", "from data or weights"));
}

TEST_CASE("an anomaly in backward names the op and the line of its forward") {
  const DetectAnomaly detect;
  Tape tape;
  const Tensor x = tape.watch(f32({0, 4}));
  const Tensor root = sqrt(x);
  const std::string where_made = line(__LINE__ - 1);
  CHECK_THROWS_WITH(tape.backward(sum(where(x > 0, root, 0))),
                    Says("derivative of sqrt", "NaN", "input 0", where_made));
  const Tensor slope = tape.grad(sum(pow(x, 1.5)), {x}, {.create_graph = true})[0];
  CHECK_THROWS_WITH(tape.backward(sum(slope)), Says("derivative of pow", "again", line(__LINE__ - 1)));
}

TEST_CASE("an anomaly is found in a product that backward would defer and inside a checkpoint") {
  const DetectAnomaly detect;
  Tape tape;
  const Tensor w = tape.watch(zeros({8, 8})), y = matmul(full({1, 8}, 1e30), transpose(w, 0, 1));
  CHECK_THROWS_WITH(tape.backward(y, full({1, 8}, 1e30)), Says("derivative of matmul", "infinity", "input 1"));
  CHECK_THROWS_WITH(tape.backward(sum(checkpoint([](const Tensor& x) { return sqrt(x); }, w))),
                    Says("derivative of sqrt"));
}

TEST_CASE("masks are no anomaly and nothing is one outside the guard") {
  {
    const DetectAnomaly detect;
    const auto masked = [](const Tensor& x) { return softmax(masked_fill(x, x < 0, -inf), 0); };
    CHECK_THAT(gradient(masked, f32({-1, 1})), Near({0, 0}));
  }
  CHECK_THAT(log(f32({0})), Near({-inf}));
}
