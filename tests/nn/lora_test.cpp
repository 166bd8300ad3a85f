#include "testing.h"

namespace {

/// Gives the adapters an effect, which at first they lack.
void disturb(nn::LoRA& lora, uint64_t seed = 1) {
  Generator generator(seed);
  for (const Parameter& p : lora.params().parameters()) p.value.assign(0.2 * randn(p.value.shape(), generator));
}

Tensor inputs(const Shape& shape) { return cast(noise(shape), DType::f32); }

}  // namespace

TEST_CASE("an adapter adds its scaled product to a weight until it is taken off or merged") {
  ParameterStore params;
  const nn::Linear layer(params.root() / "net.fc", 6, 5);
  const Tensor x = inputs({2, 3, 6});
  const Tensor before = layer(x);
  nn::LoRA lora(params, {.rank = 2, .alpha = 3});
  CHECK_THAT(layer(x), Near(before, 0));
  CHECK_FALSE(layer.bias.is_tracked());

  disturb(lora);
  const Tensor change = 1.5 * matmul(lora.params()["net.fc.lora_B.weight"], lora.params()["net.fc.lora_A.weight"]);
  const Near adapted(linear(x, decoded(layer.weight) + change, layer.bias));
  CHECK_THAT(layer(x), adapted);
  CHECK_THAT(matmul(x, transpose(layer.weight, 0, 1)) + layer.bias, adapted);
  {
    nn::LoRA other(params);
    disturb(other, 2);
    CHECK_THAT(layer(x), !adapted);
    lora.attach();
    CHECK_THAT(layer(x), adapted);
  }
  CHECK_THAT(layer(x), adapted);
  lora.detach();
  CHECK_THAT(layer(x), Near(before, 0));
  lora.merge();
  CHECK_THAT(layer(x), adapted);
  CHECK_THAT(linear(x, layer.weight * 1, layer.bias), adapted);
}

TEST_CASE("gradcheck passes through adapters over a base in any precision") {
  const auto encoding = GENERATE(as<std::optional<Precision>>(), std::nullopt, Precision::bf16, Precision::int4);
  ParameterStore params({.encoding = encoding});
  const nn::Embedding embed(params.root() / "embed", 9, 32);
  const nn::TransformerEncoderLayer layer(params.root() / "layer", 32, 2,
                                          {.dropout = 0, .activation = nn::Activation::gelu});
  const Tensor turned = params.root().parameter("turned", {32, 32}, init::normal(0, 0.2), Role::transposed_linear);
  const nn::Linear head(params.root() / "head", 32, 9, {.bias = false, .tied_weight = embed.weight});
  nn::LoRA lora(params, {.rank = 2, .alpha = 2, .targets = {"layer", "turned", "head"}});
  CHECK(lora.options().targets == Strings{"head", "layer.self_attn.in_proj_weight", "layer.self_attn.out_proj",
                                          "layer.linear1", "layer.linear2", "turned"});
  disturb(lora);
  const Tensor ids = i64({1, 8, 3, 0}, {1, 4});
  const auto states = [&] { return matmul(layer(embed(ids)), turned) / 8; };
  const auto loss = [&] { return linear_cross_entropy(states(), head.weight, {}, ids); };
  CHECK_THAT(loss(), Near(cross_entropy(head(states()), ids), 1e-5));
  CHECK_THAT(gradcheck(loss, lora.params()), Passes());

  const auto of_two = [&] { return linear_consistency_loss(states(), sin(states()), head.weight, {}, ids); };
  CHECK_THAT(of_two(), Near(consistency_loss(head(states()), head(sin(states())), ids), 1e-5));
  CHECK_THAT(gradcheck(of_two, lora.params()), Passes());
}

TEST_CASE("no op leaves an adapter out in silence") {
  ParameterStore params;
  const nn::LSTM lstm(params.root() / "lstm", 4, 4);
  const nn::Linear layer(params.root() / "fc", 4, 4);
  const nn::LoRA lora(params, {.targets = {"fc", "weight_hh_l0"}});
  const Tensor x = inputs({4, 4});
  CHECK_THROWS_WITH(lstm(unsqueeze(x, 0)), Says("'lstm.weight_hh_l0'", "adapter"));
  CHECK_THROWS_WITH(layer.weight * 2, Says("'fc.weight'", "adapter"));
  CHECK_THROWS_WITH(matmul(layer.weight, x), Says("'fc.weight'", "adapter"));
  CHECK_THROWS_WITH(matmul(x, layer.weight), Says("'fc.weight'", "adapter"));
}

TEST_CASE("LoRA names what it cannot adapt or merge") {
  ParameterStore params({.encoding = Precision::int8});
  const nn::Embedding embed(params.root() / "embed", 9, 32);
  CHECK_THROWS_WITH(nn::LoRA(params), Says("no linear layer"));
  const nn::Linear head(params.root() / "head", 32, 9, {.tied_weight = embed.weight});
  const nn::Linear layer(params.root() / "q_proj", 32, 32);
  CHECK_THROWS_WITH(nn::LoRA(params, {.targets = {"q_proj", "proj"}}), Says("'proj'"));
  CHECK_THROWS_WITH(nn::LoRA(params, {.targets = {"embed"}}), Says("'embed'"));
  CHECK_THROWS_WITH(nn::LoRA(params, {.rank = 0}), Says("rank"));
  CHECK(head.bias.is_tracked());
  CHECK_THROWS_WITH(nn::LoRA(params).merge(), Says("'q_proj.weight'", "int8"));
  CHECK_THROWS_WITH(nn::LoRA(params, {.targets = {"head"}}).merge(), Says("embedding"));
}

TEST_CASE("checkpoints of a Transformer's layers change no gradient and hold less memory") {
  ParameterStore params;
  const nn::TransformerEncoder encoder(params.root() / "encoder", 16, 2, 3);
  const nn::TransformerDecoder decoder(params.root() / "decoder", 16, 2, 3);
  const Tensor x = inputs({2, 20, 16});
  const auto run = [&](bool is_on) {
    const CheckpointLayers checkpoints(is_on);
    Generator generator;
    const Training training(generator);
    Tape tape;
    const int64_t before = memory_stats().live_bytes;
    nn::TransformerCache cache;
    const Tensor first = encoder(x, {.causal = true}, &cache);
    const Tensor loss = sum(decoder(encoder(x, {.causal = true}, &cache), encoder(first)) * x);
    const int64_t held = memory_stats().live_bytes - before;
    return std::pair(tape.backward(loss), held);
  };
  run(false);  // which packs the weights
  const auto [plain, plain_bytes] = run(false);
  const auto [checkpointed, bytes] = run(true);
  CHECK(2 * bytes < plain_bytes);
  for (const Parameter& p : params.parameters()) CHECK_THAT(checkpointed[p.value], Near(plain[p.value], 1e-5));
}
