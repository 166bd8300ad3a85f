#include "testing.h"

TEST_CASE("a parameter's first values depend on the seed and its path alone") {
  const auto weight = [](uint64_t seed, const char* name, bool after_another) {
    const ParameterStore params({.seed = seed});
    if (after_another) nn::Linear(params.root() / "other", 3, 3);
    return nn::Linear(params.root() / name, 4, 4).weight.to_vector<float>();
  };
  CHECK(weight(1, "a", false) == weight(1, "a", true));
  CHECK(weight(1, "a", false) != weight(2, "a", false));
  CHECK(weight(1, "a", false) != weight(1, "b", false));
}

TEST_CASE("a repeated name is an error") {
  const ParameterStore params;
  const nn::Linear first(params.root() / "layer", 2, 2);
  CHECK_THROWS_WITH(nn::Linear(params.root() / "layer", 2, 2), Says("layer.weight", "exists"));
  Tensor handle = first.weight;
  CHECK_THROWS_WITH(handle += 1, Says("assign"));
}

TEST_CASE("freezing covers whole parts of a name and stops gradients and steps") {
  ParameterStore params;
  const Tensor a = (params.root() / "enc").parameter("w", {}, init::constant(1));
  const Tensor b = (params.root() / "encoder").parameter("w", {}, init::constant(1));
  optim::SGD sgd(params, {.lr = 0.5});
  const auto step = [&] {
    Tape tape;
    sgd.step(tape.backward(a + b));
    return stack({detach(a), detach(b)});
  };
  params.freeze("enc");
  CHECK_THAT(step(), Near({1, 0.5}));
  params.unfreeze("enc");
  CHECK_THAT(step(), Near({0.5, 0}));
  CHECK_THROWS_WITH(params.freeze("en"), Says("'en'"));
}

TEST_CASE("a tied parameter is stored and stepped once even after loading") {
  const Scratch scratch;
  ParameterStore params;
  const Tensor w = params.root().parameter("w", {}, init::constant(1)), tied = params.root().tie("tied", w);
  save(params, scratch / "tied.safetensors");
  CHECK(load_tensors(scratch / "tied.safetensors").size() == 1);
  load(params, scratch / "tied.safetensors");
  Tape tape;
  optim::SGD(params, {.lr = 0.1}).step(tape.backward(2 * w + 3 * tied));
  CHECK_THAT(params["w"], Near({0.5}));
  CHECK_THAT(params["tied"], Near({0.5}));
}

TEST_CASE("loading lists every name that does not fit and then changes nothing") {
  const Scratch scratch;
  const std::string path = scratch / "weights.safetensors";
  save_tensors({{"a", f64({5})}, {"b", ones({3})}, {"old.c", ones({1})}}, path);
  ParameterStore params;
  for (const char* name : {"a", "b", "new.d"}) params.root().parameter(name, {1}, init::constant(0));
  CHECK_THROWS_WITH(load(params, path), Says("b is f32 [3]", "old.c is not in", "new.d is missing"));
  CHECK_THAT(params["a"], Near({0}));

  save_tensors({{"a", f64({5})}, {"b", ones({1})}, {"old.c", ones({1})}}, path);
  const std::string bytes = read_file(path);
  load(params, std::as_bytes(std::span(bytes)), {.allow_missing = {"new"}, .allow_extra = {"old"}});
  CHECK_THAT(params["a"], Near({5}));
}

TEST_CASE("a store refuses a parameter past its limit before allocating it") {
  const ParameterStore params({.max_elements = 10});
  params.root().parameter("a", {2, 3}, init::constant(0));
  CHECK_THROWS_AS(params.root().parameter("b", {5}, init::constant(0)), TooManyParameters);
  CHECK_THROWS_AS(params.root().parameter("b", {int64_t{1} << 40, int64_t{1} << 40}, init::constant(0)),
                  TooManyParameters);
  CHECK(params.root().parameter("b", {4}, init::constant(0)).numel() == 4);
}
