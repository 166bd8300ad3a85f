#include "driver.h"
#include "records.h"

namespace {

struct LayerCase {
  std::string name;
  Tensor input;
  std::function<Function(const Scope&)> make;
};

template <class Recurrent>
Function outputs_of(const Recurrent& layer) {
  return [=](const Tensor& x) { return layer(x).output; };
}

Function attend(const nn::Attention& layer) {
  return [=](const Tensor& x) { return layer(tanh(x), layer.remember(x)).context; };
}

/// The rows of the input have these lengths, and so have those of a memory.
Tensor lengths() { return i64({6, 2, 4}); }

Function attend(const nn::MultiheadAttention& layer) {
  return [=](const Tensor& x) {
    const nn::KeyValues memory = layer.remember(tanh(x), lengths());
    return cat({layer(x, {.causal = true}), layer.attend(x, memory), mean(layer.weights(x, memory), 1)}, 2);
  };
}

#define MAKE(...) [=]([[maybe_unused]] const Scope& s) -> Function { return __VA_ARGS__; }

// clang-format off
std::vector<LayerCase> layer_cases() {
  const Tensor rows = noise({3, 4}), lines = noise({3, 6, 4}), images = noise({3, 6, 7, 5});
  const nn::RNNOptions deep{.layers = 2, .bidirectional = true};
  const nn::TransformerOptions after{.feed_forward = 7, .dropout = 0};
  const nn::TransformerOptions before{.feed_forward = 7, .dropout = 0, .activation = nn::Activation::gelu, .norm_first = true, .bias = false};
  return {
      {"Linear", lines, MAKE(nn::Linear(s, 4, 5))},
      {"Embedding", i64({4, 0, 4}), MAKE(nn::Embedding(s, 5, 2))},
      {"Dropout", rows, MAKE(nn::Dropout(1))},
      {"LayerNorm", lines, MAKE(nn::LayerNorm(s, 4))},
      {"RMSNorm", lines, MAKE(nn::RMSNorm(s, 4))},
      {"GroupNorm", images, MAKE(nn::GroupNorm(s, 2, 6))},
      {"BatchNorm 1d", rows, MAKE(nn::BatchNorm(s, 4))},
      {"BatchNorm 2d", images, MAKE(nn::BatchNorm(s, 6, {.eps = 0.01, .momentum = 0.3}))},
      {"Conv1d", lines, MAKE(nn::Conv1d(s, 6, 2, 3, {.stride = 2, .padding = 1, .bias = false}))},
      {"Conv2d", images, MAKE(nn::Conv2d(s, 6, 9, {3, 2}, {.padding = {1, 0}, .dilation = 2, .groups = 3}))},
      {"ConvTranspose1d", lines, MAKE(nn::ConvTranspose1d(s, 6, 2, 3, {.stride = 3, .output_padding = 2}))},
      {"ConvTranspose2d", images, MAKE(nn::ConvTranspose2d(s, 6, 4, 3, {.stride = {2, 1}, .padding = 1, .groups = 2}))},
      {"RNNCell", rows, MAKE(nn::RNNCell(s, 4, 5, Nonlinearity::relu))},
      {"GRUCell", rows, MAKE(nn::GRUCell(s, 4, 5))},
      {"LSTMCell", rows, MAKE([cell = nn::LSTMCell(s, 4, 5)](const Tensor& x) { return cell(x, cell(x)).h; })},
      {"RNN", lines, MAKE(outputs_of(nn::RNN(s, 4, 5, deep)))},
      {"RNN with relu", lines, MAKE(outputs_of(nn::RNN(s, 4, 5, Nonlinearity::relu, {.bias = false})))},
      {"GRU", lines, MAKE(outputs_of(nn::GRU(s, 4, 5, deep)))},
      {"LSTM", lines, MAKE(outputs_of(nn::LSTM(s, 4, 5, deep)))},
      {"Attention", lines, MAKE(attend(nn::Attention(s, 4, 4)))},
      {"MultiheadAttention", lines, MAKE(attend(nn::MultiheadAttention(s, 4, 2)))},
      {"TransformerEncoder", lines,
       MAKE([stack = nn::TransformerEncoder(s, 4, 2, 2, after)](const Tensor& x) { return stack(x, {lengths()}); })},
      {"TransformerEncoder with norm_first", lines,
       MAKE([stack = nn::TransformerEncoder(s, 4, 2, 2, before)](const Tensor& x) { return stack(x, {lengths()}); })},
      {"TransformerDecoder", lines,
       MAKE([stack = nn::TransformerDecoder(s, 4, 2, 2, after)](const Tensor& x) { return stack(x, sin(x), lengths()); })},
      {"TransformerDecoder with norm_first", lines,
       MAKE([stack = nn::TransformerDecoder(s, 4, 2, 2, before)](const Tensor& x) { return stack(x, sin(x), lengths()); })},
      {"Sequential", rows, MAKE(nn::Sequential{nn::Linear(s / 0, 4, 5), gelu, nn::LayerNorm(s / 2, 5)})},
  };
}
// clang-format on

}  // namespace

void write_layers(const std::string& folder) {
  NamedTensors all;
  for (const auto& [name, input, make] : layer_cases()) {
    const auto note = [&, prefix = name + "|"](const std::string& what, const Tensor& x) {
      all[prefix + what] = clone(detach(x));
    };
    ParameterStore params({.dtype = DType::f64});
    const Function layer = make(params.root());
    for (const Parameter& p : params.parameters()) p.value.assign(noise(p.value.shape()) / 2);
    for (const Parameter& p : params.state()) note("weight " + p.name, p.value);
    note("input", input);
    {
      Generator generator;
      const Training training(generator);
      Tape tape;
      const Tensor x = is_floating(input.dtype()) ? tape.watch(input) : input, y = layer(x);
      const Gradients gradients = tape.backward(y, upstream_for(y));
      note("output", y);
      if (x.is_tracked()) note("gradient of the input", gradients[x]);
      for (const Parameter& p : params.parameters()) note("gradient of " + p.name, gradients[p.value]);
    }
    for (const Parameter& p : params.state()) note("then " + p.name, p.value);
    note("output in evaluation", layer(input));
  }
  save_tensors(all, folder + "/layers.safetensors");
}
