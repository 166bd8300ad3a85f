#include "onnx.h"

namespace {

/// The attributes of an op that slides a window, for as many dimensions as its input has.
struct Sliding {
  int64_t rank;
  Ids kernel, stride, dilation, before, after;

  Sliding(const Node& n, const Ids& kernel_shape)
      : rank(n[0].dim() - 2),
        kernel(kernel_shape),
        stride(n.list("strides", Ids(rank, 1))),
        dilation(n.list("dilations", Ids(rank, 1))) {
    if (rank > 2) throw Skip{"three spatial dimensions"};
    const Ids pads = n.list("pads", Ids(2 * rank, 0));
    const std::string automatic = n.text("auto_pad", "NOTSET");
    for (int64_t d = 0; d < rank; ++d) {
      const int64_t size = n[0].size(2 + d), total = (size - 1) / stride[d] * stride[d] + kernel[d] - size;
      before.push_back(automatic == "NOTSET" ? pads[d] : (total + (automatic == "SAME_LOWER")) / 2);
      after.push_back(automatic == "NOTSET" ? pads[rank + d] : total - before[d]);
    }
  }

  /// Whether Reel's option can express the padding. Any other takes `pad`.
  bool is_plain() const { return before == after && 2 * before[0] <= kernel[0]; }

  Tensor padded(const Tensor& x, double value = 0) const {
    if (is_plain()) return x;
    return pad(x, rank == 1 ? Ids{before[0], after[0]} : Ids{before[1], after[1], before[0], after[0]},
               {.value = value});
  }

  Sizes padding() const { return is_plain() ? sizes(before) : 0; }
  static Sizes sizes(const Ids& list) { return list.size() == 1 ? Sizes(list[0]) : Sizes(list[0], list[1]); }
};

Ids kernel_of(const Tensor& weight) { return {weight.shape().begin() + 2, weight.shape().end()}; }

Outputs convolved(const Node& n) {
  const Sliding s(n, kernel_of(n[1]));
  return {(s.rank == 1 ? conv1d : conv2d)(
      s.padded(n[0]), n[1], n[2], {s.sizes(s.stride), s.padding(), s.sizes(s.dilation), n.integer("group", 1)})};
}

Outputs convolved_back(const Node& n) {
  const Sliding s(n, kernel_of(n[1]));
  if (n.attributes.contains("auto_pad") || n.attributes.contains("output_shape")) {
    throw Skip{"padding worked out from the result's size"};
  }
  const ConvOptions options{s.sizes(s.stride), s.sizes(s.before), s.sizes(s.dilation), 1,
                            s.sizes(n.list("output_padding", {0}))};
  return {(s.rank == 1 ? conv_transpose1d : conv_transpose2d)(n[0], n[1], n[2], options)};
}

Outputs max_pooled(const Node& n) {
  if (n.outputs > 1) throw Skip{"the maxima's positions, which max_pool does not return"};
  const Sliding s(n, n.list("kernel_shape"));
  const MaxPoolOptions options{s.sizes(s.stride), s.padding(), s.sizes(s.dilation), n.integer("ceil_mode", 0) == 1};
  return {(s.rank == 1 ? max_pool1d : max_pool2d)(s.padded(n[0], -inf), s.sizes(s.kernel), options)};
}

Outputs avg_pooled(const Node& n) {
  const Sliding s(n, n.list("kernel_shape"));
  const AvgPoolOptions options{s.sizes(s.stride), s.padding(), n.integer("ceil_mode", 0) == 1,
                               n.integer("count_include_pad", 0) == 1};
  const auto pool = [&](const Tensor& x) {
    return (s.rank == 1 ? avg_pool1d : avg_pool2d)(s.padded(x), s.sizes(s.kernel), options);
  };
  return {s.is_plain() || options.count_include_pad ? pool(n[0]) : pool(n[0]) / pool(ones_like(n[0]))};
}

Outputs resized(const Node& n) {
  const bool is_old = n.inputs.contains("1") && n.inputs.size() == 2;  // Upsample, which has only PyTorch's conventions
  const Shape shape = n[0].shape();
  const Tensor sizes = n[3].defined() ? n[3] : n[is_old ? 1 : 2] * i64(Ids(shape.begin(), shape.end()));
  const std::string mode = n.text("mode", "nearest"), grid = n.text("coordinate_transformation_mode", "half_pixel");
  const bool is_smooth_as_pytorchs = (grid == "half_pixel" || grid == "align_corners") &&
                                     n.real("cubic_coeff_a", -0.75) == -0.75 && n.integer("exclude_outside", 0) == 0;
  const bool is_pytorchs = mode == "nearest" ? is_old || (grid == "asymmetric" && n.text("nearest_mode", "") == "floor")
                                             : is_smooth_as_pytorchs;
  if (!is_pytorchs || !allclose(sizes, cast(sizes, DType::i64))) throw Skip{"a way of resizing that interpolate lacks"};
  const Ids size = sizes.to_vector<int64_t>();
  const Interpolation smooth = mode == "linear" ? Interpolation::linear : Interpolation::cubic;
  return {interpolate(n[0], {size[2], size[3]}, mode == "nearest" ? Interpolation::nearest : smooth,
                      {grid == "align_corners"})};
}

Outputs sampled(const Node& n) {
  const std::string mode = n.text("mode", "bilinear");
  if (mode == "bicubic") throw Skip{"cubics, which grid_sample lacks"};
  const std::map<std::string, Padding> paddings{
      {"zeros", Padding::constant}, {"border", Padding::replicate}, {"reflection", Padding::reflect}};
  return {grid_sample(n[0], n[1],
                      {mode == "nearest" ? Interpolation::nearest : Interpolation::linear,
                       paddings.at(n.text("padding_mode", "zeros")), n.integer("align_corners", 0) == 1})};
}

Outputs batch_normed(const Node& n) {
  Generator generator;
  std::optional<Training> training;
  if (n.integer("training_mode", 0) == 1) training.emplace(generator);
  const Tensor old_var = clone(n[4]), y = batch_norm(n[0], n[3], n[4], n[1], n[2], {n.real("epsilon", 1e-5), 0.1});
  // ONNX's running variance is of the biased kind, and PyTorch's and Reel's of the unbiased.
  const double share = static_cast<double>(n[0].size(1)) / static_cast<double>(n[0].numel());
  return {y, n[3], 0.9 * old_var + (n[4] - 0.9 * old_var) * (1 - share)};
}

Outputs layer_normed(const Node& n) {
  const int64_t axis = n.integer("axis", -1);
  const double eps = n.real("epsilon", 1e-5);
  const Dims dims = arange(axis < 0 ? axis : axis - n[0].dim(), 0).to_vector<int64_t>();
  return {reshape(layer_norm(flatten(n[0], axis), flatten(n[1]), flatten(n[2]), eps), n[0].shape()),
          mean(n[0], dims, true), rsqrt(var(n[0], dims, {0, true}) + eps)};
}

Outputs product(const Node& n) {
  const auto factor = [&](size_t k, const char* flag) {
    return n.integer(flag, 0) == 1 ? transpose(n[k], 0, 1) : n[k];
  };
  const Tensor y = n.real("alpha", 1) * linear(factor(0, "transA"), transpose(factor(1, "transB"), 0, 1));
  return {n[2].defined() ? y + n.real("beta", 1) * n[2] : y};
}

auto classification(Tensor (*loss)(const Tensor&, const Tensor&, const CrossEntropyOptions&)) {
  return [=](const Node& n) -> Outputs {
    Ids classes_last = arange(2, n[0].dim()).to_vector<int64_t>();
    classes_last.insert(classes_last.begin(), 0), classes_last.push_back(1);
    const std::map<std::string, Reduction> reductions{
        {"mean", Reduction::mean}, {"sum", Reduction::sum}, {"none", Reduction::none}};
    const CrossEntropyOptions options{0, n.integer("ignore_index", -100), reductions.at(n.text("reduction", "mean")),
                                      n[2]};
    return {loss(permute(n[0], classes_last), n[1], options), log_softmax(n[0], 1)};
  };
}

/// `order` gives ONNX's gate for each of PyTorch's.
auto recurrent(const Ids& order) {
  return [=](const Node& n) -> Outputs {
    if (n[7].defined()) throw Skip{"peepholes"};
    const auto count = std::ssize(order);
    const auto gates = [&](const Tensor& x) {
      return flatten(index_select(stack(chunk(x, count)), 0, i64(order)), 0, 1);
    };
    RecurrentWeights weights{gates(squeeze(n[1], 0)), gates(squeeze(n[2], 0))};
    if (n[3].defined()) {
      weights.bias_ih = gates(chunk(flatten(n[3]), 2)[0]), weights.bias_hh = gates(chunk(flatten(n[3]), 2)[1]);
    }
    const bool is_batch_first = n.integer("layout", 0) == 1;
    const Tensor x = is_batch_first ? n[0] : transpose(n[0], 0, 1);
    const Tensor y = count == 4 ? lstm(x, n[4], {}, {weights}).output : rnn(x, n[4], {}, {weights}).output,
                 last = slice(y, 1, -1);
    return is_batch_first ? Outputs{unsqueeze(y, 2), last}
                          : Outputs{unsqueeze(transpose(y, 0, 1), 1), transpose(last, 0, 1)};
  };
}

Outputs dropped(const Node& n) {
  const double p = n[1].defined() ? n[1].item<double>() : n.real("ratio", 0.5);
  Generator generator;
  std::optional<Training> training;
  if (n[2].defined() && n[2].item<bool>()) training.emplace(generator);
  if (training && p > 0) throw Skip{"a mask drawn by NumPy"};
  return {dropout(n[0], p), dropout(ones_like(n[0]), p) != 0};
}

/// The inputs are the rate, the number of earlier steps, and then the weights, their gradients and their one moment.
template <class Make>
auto one_step(Make make) {
  return [=](const Node& n) {
    const size_t count = (n.inputs.size() - 2) / 3;
    Outputs outputs(2 * count);
    for (size_t k = 0; k < count; ++k) {
      ParameterStore params;
      const Tensor w =
          params.root().parameter("w", n[2 + k].shape(), [&](const Tensor& x, Generator&) { x.assign(n[2 + k]); });
      auto optimizer = make(params, n[0].item<double>(), n.real("norm_coefficient", 0), n);
      NamedTensors state = optimizer.state();
      state.insert({{"w.steps", n[1]}, {"w.moment0", n[2 + 2 * count + k]}});
      optimizer.load_state(state);
      Tape tape;
      optimizer.step(tape.backward(sum(w * n[2 + count + k])));
      outputs[k] = w, outputs[count + k] = optimizer.state().at("w.moment0");
    }
    return outputs;
  };
}

optim::SGD make_sgd(const ParameterStore& params, double lr, double decay, const Node& n) {
  return optim::SGD(params, {lr, n.real("alpha", 0), 1 - n.real("beta", 1), decay, n.text("mode", "") == "nesterov"});
}

optim::Adagrad make_adagrad(const ParameterStore& params, double lr, double decay, const Node& n) {
  return optim::Adagrad(
      params, {.lr = lr, .lr_decay = n.real("decay_factor", 0), .weight_decay = decay, .eps = n.real("epsilon", 0)});
}

auto never(const char* reason) {
  return [=](const Node&) -> Outputs { throw Skip{reason}; };
}

Outputs scaled_elu(const Node& n) {
  return {n.attributes.empty() ? selu(n[0]) : n.real("gamma", 0) * elu(n[0], n.real("alpha", 0))};
}

}  // namespace

// clang-format off
Adapters network_adapters() {
  return {
      {"Relu", ONE(relu(n[0]))}, {"Sigmoid", ONE(sigmoid(n[0]))}, {"Tanh", ONE(tanh(n[0]))},
      {"LeakyRelu", ONE(leaky_relu(n[0], n.real("alpha", 0.01)))}, {"PRelu", ONE(leaky_relu(n[0], n[1]))},
      {"Elu", ONE(elu(n[0], n.real("alpha", 1)))}, {"Selu", scaled_elu}, {"Softplus", ONE(softplus(n[0]))},
      {"HardSigmoid", ONE(hardsigmoid(6 * (n.real("alpha", 0.2) * n[0] + n.real("beta", 0.5)) - 3))},
      {"HardSwish", ONE(hardswish(n[0]))}, {"Dropout", dropped},
      {"Softmax", ONE(softmax(n[0], n.integer("axis", -1)))}, {"LogSoftmax", ONE(log_softmax(n[0], n.integer("axis", -1)))},
      {"SoftmaxCrossEntropyLoss", classification(cross_entropy)}, {"NegativeLogLikelihoodLoss", classification(nll_loss)},

      {"Gemm", product}, {"Conv", convolved}, {"ConvTranspose", convolved_back},
      {"MaxPool", max_pooled}, {"GlobalMaxPool", ONE(max_pool2d(n[0], {n[0].size(2), n[0].size(3)}))},
      {"AveragePool", avg_pooled}, {"GlobalAveragePool", ONE(adaptive_avg_pool2d(n[0], 1))},
      {"Resize", resized}, {"Upsample", resized}, {"GridSample", sampled},
      {"BatchNormalization", batch_normed}, {"LayerNormalization", layer_normed},
      {"InstanceNormalization", ONE(group_norm(n[0], n[0].size(1), n[1], n[2], n.real("epsilon", 1e-5)))},

      {"LSTM", recurrent({0, 2, 3, 1})}, {"RNN", recurrent({0})},
      {"GRU", never("a GRU that resets before its product, unlike PyTorch's")},
      {"Momentum", one_step(make_sgd)}, {"Adagrad", one_step(make_adagrad)},
      {"Adam", never("an Adam with no bias correction at step 0, unlike PyTorch's")},
  };
}
// clang-format on
