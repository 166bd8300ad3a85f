#include "testing.h"

namespace {

struct Network {
  nn::Linear layer;
  nn::BatchNorm norm;

  explicit Network(const Scope& scope, int64_t width = 2)
      : layer(scope / "layer", 2, width), norm(scope / "norm", width) {}
};

}  // namespace

TEST_CASE("a scope's file loads under another path and touches nothing else") {
  const Scratch scratch;
  ParameterStore params;
  const Network online(params.root() / "online");
  const Network target(params.root() / "nets" / "target");
  const Network other(params.root() / "nets" / "target2");
  (params.root() / "head").tie("weight", online.layer.weight);
  const Tensor before = clone(other.layer.weight);

  save(params.root() / "online", scratch / "net");
  load(params.root() / "nets" / "target", scratch / "net");
  CHECK_THAT(target.layer.weight, Near(online.layer.weight, 0));
  CHECK_THAT(other.layer.weight, Near(before, 0));

  ParameterStore alone;
  const Network whole(alone.root());
  load(alone, scratch / "net");
  CHECK_THAT(whole.layer.bias, Near(online.layer.bias, 0));

  save(params.root() / "head", scratch / "head");
  CHECK(load_tensors(scratch / "head").contains("weight"));
  save(params.root() / "online" / "layer" / "bias", scratch / "one");
  CHECK(load_tensors(scratch / "one").contains("bias"));
  CHECK_THROWS_WITH(save(params.root() / "onlin", scratch / "typo"), Says("save", "'onlin'"));
  CHECK_THROWS_WITH(load(params.root() / "head", scratch / "net"),
                    Says("weight is missing", "norm.bias is not in the model"));
}

TEST_CASE("a scope copies and blends another's parameters and buffers") {
  ParameterStore params;
  ParameterStore wide({.dtype = DType::f64});
  const Network online(wide.root());
  const Network target(params.root() / "target");
  online.norm.running_var.assign(f32({5, 9}));
  online.norm.num_batches_tracked.assign(full({}, 7, DType::i64));
  const Tensor expected = 0.75 * clone(target.layer.weight) + 0.25 * cast(online.layer.weight, DType::f32);

  (params.root() / "target").blend_from(wide, 0.25);
  CHECK_THAT(target.layer.weight, Near(expected));
  CHECK_THAT(target.norm.running_var, Near({2, 3}));
  CHECK_THAT(target.norm.num_batches_tracked, Near({7}));

  target.layer.weight.assign(full({}, not_a_number));
  (params.root() / "target").copy_from(wide);
  CHECK_THAT(target.layer(eye(2)), Near(online.layer(eye(2, DType::f64))));
}

TEST_CASE("scopes that differ are refused before anything changes") {
  ParameterStore params;
  const Scope root = params.root();
  const Network a(root / "a");
  const Network b(root / "b");
  const Network c(root / "c", 3);
  (root / "b").parameter("extra", {}, init::constant(0));
  const Tensor before = clone(a.layer.weight);
  CHECK_THROWS_WITH((root / "a").copy_from(root / "b"), Says("copy_from", "'b' has a 'extra'"));
  CHECK_THROWS_WITH((root / "b").blend_from(root / "a", 0.5), Says("blend_from", "'b' has a 'extra'"));
  CHECK_THROWS_WITH((root / "a").copy_from(root / "c"), Says("layer.weight", "[2, 2]", "[3, 2]"));
  CHECK_THROWS_WITH((root / "a").blend_from(root / "a", 2), Says("share", "2"));
  CHECK_THAT(a.layer.weight, Near(before, 0));
}

TEST_CASE("a blend keeps an infinite mask and finds a tied parameter under any name") {
  const ParameterStore params;
  const Scope a = params.root() / "a";
  const Scope b = params.root() / "b";
  a.tie("y", a.parameter("x", {}, init::constant(4)));
  const Tensor ours = b.tie("x", b.parameter("y", {}, init::constant(0)));
  a.buffer("mask", f32({0, -inf}));
  const Tensor mask = b.buffer("mask", f32({0, -inf}));
  b.blend_from(a, 0.25);
  CHECK(ours.item<float>() == 1);
  CHECK_THAT(mask, Near({0, -inf}));
}
