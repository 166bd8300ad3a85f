#include <nlohmann/json.hpp>

#include "testing.h"

namespace {

ProfileRow row_of(const Profiler& profiler, const std::string& op, bool backward) {
  for (const ProfileRow& row : profiler.rows()) {
    if (row.op == op && row.backward == backward) return row;
  }
  return {};
}

}  // namespace

TEST_CASE("the profiler counts calls and arithmetic and bytes with forward and backward apart") {
  const Tensor a = noise({3, 5}), b = noise({5, 7});
  const Profiler profiler;
  gradient([&](const Tensor& x) { return tanh(matmul(x, b)) + matmul(a, b); }, a);
  const ProfileRow forward = row_of(profiler, "matmul", false), backward = row_of(profiler, "matmul", true);
  CHECK(forward.calls == 2);
  CHECK(forward.flops == int64_t{2} * 2 * 3 * 5 * 7);
  CHECK(forward.bytes == int64_t{2} * 3 * 7 * 8);
  CHECK(backward.calls == 1);
  CHECK(backward.flops == int64_t{2} * 3 * 5 * 7);
  CHECK(row_of(profiler, "tanh", true).calls == 1);
  CHECK_THAT(fmt::format("{}", profiler), Says("GFLOP/s", "matmul", "backward", "between ops"));
}

TEST_CASE("a user's own span takes in its ops and the innermost profiler counts") {
  const Tensor a = noise({3, 3});
  const Profiler outer;
  {
    const Profiler inner;
    {
      const Profiled span("mine");
      matmul(a, exp(a));
    }
    REQUIRE(inner.rows().size() == 1);
    CHECK(row_of(inner, "mine", false).flops == 54);
  }
  CHECK(outer.rows().empty());
  exp(a);
  CHECK(row_of(outer, "exp", false).calls == 1);
}

TEST_CASE("a trace holds one complete event for each call in the order of time") {
  const Scratch scratch;
  const Tensor a = noise({3});
  const Profiler profiler;
  { const Profiled span("a \"quoted\" name"); }
  exp(a);
  profiler.save_trace(scratch / "trace.json");
  const auto events = nlohmann::json::parse(read_file(scratch / "trace.json")).at("traceEvents");
  REQUIRE(events.size() == 2);
  CHECK(events[0]["name"] == "a \"quoted\" name");
  CHECK(events[1]["name"] == "exp");
  CHECK(events[1]["ph"] == "X");
  CHECK(events[0]["ts"].get<double>() + events[0]["dur"].get<double>() <= events[1]["ts"].get<double>());
}
