#include "testing.h"

TEST_CASE("padding reaches no output and no gradient of any layer that takes lengths") {
  ParameterStore params({.dtype = DType::f64});
  const Scope s = params.root();
  const Tensor lengths = i64({2, 4}), real = unsqueeze(length_mask(lengths, 4), -1), query = noise({2, 3, 4});
  const nn::MultiheadAttention multihead(s / "multihead", 4, 2);
  const nn::Attention dot(s / "dot", 4, 4), concat(s / "concat", 4, 4, {nn::Score::concat, 1});
  const nn::TransformerEncoderLayer encoder_layer(s / "encoder_layer", 4, 2);
  const nn::TransformerDecoderLayer decoder_layer(s / "decoder_layer", 4, 2);
  const nn::TransformerEncoder encoder(s / "encoder", 4, 2, 1);
  const nn::TransformerDecoder decoder(s / "decoder", 4, 2, 1);
  const nn::LSTM lstm(s / "lstm", 4, 3, {.bidirectional = true});
  const std::vector<Function> layers{
      [&](const Tensor& x) { return multihead(x, {lengths}); },
      [&](const Tensor& x) { return multihead.attend(query, multihead.remember(x, lengths)); },
      [&](const Tensor& x) { return dot(query, dot.remember(x, lengths)).context; },
      [&](const Tensor& x) { return concat(query, concat.remember(x, lengths)).context; },
      [&](const Tensor& x) { return encoder_layer(x, {lengths}); },
      [&](const Tensor& x) { return decoder_layer(x, decoder_layer.multihead_attn.remember(x, lengths), {lengths}); },
      [&](const Tensor& x) { return encoder(x, {lengths}); },
      [&](const Tensor& x) { return decoder(x, x, lengths, {lengths}); },
      [&](const Tensor& x) {
        nn::TransformerCache cache = decoder.remember(x, lengths);
        return decoder.step(query, cache);
      },
      [&](const Tensor& x) { return lstm(x, lengths).output; }};

  const Tensor values = noise({2, 4, 4});
  for (size_t i = 0; i < layers.size(); ++i) {
    INFO("layer " << i);
    const auto results = [&](double padding) {
      Tape tape;
      const Tensor x = tape.watch(where(real, values, padding));
      const Tensor y = layers[i](x);
      const Gradients gradients = tape.backward(sum(sin(y)));
      std::vector parts{flatten(detach(y)), flatten(gradients[x])};
      for (const Parameter& p : params.parameters()) parts.push_back(flatten(gradients[p.value]));
      return cat(parts);
    };
    const Tensor expected = results(0);
    CHECK(all(isfinite(expected)).item<bool>());
    for (double padding : {not_a_number, inf, 1e300}) CHECK_THAT(results(padding), Near(expected, 0));
  }
}
