#include <reel/core/checkpoint.h>
#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/internal/precision.h>
#include <reel/core/internal/registration.h>
#include <reel/core/internal/view.h>
#include <reel/core/record.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/cpu/gemm.h>
#include <reel/ops/cpu/reduce.h>
#include <reel/ops/cpu/softmax.h>
#include <reel/ops/index.h>
#include <reel/ops/internal/loss_checks.h>
#include <reel/ops/matmul.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

#include <algorithm>

namespace reel {
namespace {

constexpr auto linear_loss_name = "linear_cross_entropy";

/// x [rows, in] and targets [rows], none of them ignored.
struct LinearLossInputs {
  const Tensor &x, &weight, &bias, &targets;
  double smoothing;

  Tensor reference(Reduction reduction) const {
    return cross_entropy(linear(x, weight, bias), targets, {smoothing, -1, reduction});
  }
};

int64_t rows_in_a_block(int64_t classes) {
  constexpr int64_t least_rows = 256;  // enough to repay a pass over the weight and its gradient
  constexpr int64_t logits_per_block = 1 << 20;
  return std::max(least_rows, logits_per_block / classes);
}

struct LossesAndGradients {
  Tensor losses;                    ///< [rows]
  std::array<Tensor, 3> gradients;  ///< of x, the weight and the bias
};

/// The losses, and those gradients that are `wanted`, given the losses' own gradient g [rows].
LossesAndGradients linear_loss_by_blocks(const LinearLossInputs& a, const Tensor& g, std::array<bool, 3> wanted) {
  const int64_t rows = a.x.size(0);
  const int64_t classes = a.weight.size(0);
  const int64_t block_rows = rows_in_a_block(classes);
  const int64_t blocks = std::max<int64_t>((rows + block_rows - 1) / block_rows, 1);
  LossesAndGradients results{empty({rows}, a.x.type()), {}};
  auto& [d_x, d_weight, d_bias] = results.gradients;
  if (wanted[0]) d_x = empty(a.x.shape(), a.x.type());
  if (wanted[1]) d_weight = empty(a.weight.shape(), a.x.type());
  if (wanted[2]) d_bias = zeros({classes}, a.x.type());
  for (int64_t i = 0; i < blocks; ++i) {
    const auto block = [first = rows * i / blocks, end = rows * (i + 1) / blocks](const Tensor& all) {
      return all.defined() ? view::sliced(all, 0, first, end - first) : all;
    };

    // Forward. The kernel overwrites the logits with their gradient.
    const Tensor logits = kernels::gemm(block(a.x), view::transposed(a.weight), a.bias);
    kernels::cross_entropy_in_place(logits, block(a.targets), block(g), a.smoothing, block(results.losses));

    // Backward through the linear layer.
    const Tensor& d_logits = logits;
    const PrecisionGuard guard(backward_precision());
    if (wanted[0]) kernels::gemm(d_logits, a.weight, block(d_x), false);
    if (wanted[1]) kernels::gemm(view::transposed(d_logits), block(a.x), d_weight, i > 0);
    if (wanted[2]) {
      const Tensor stacked = view::reshaped(d_logits, {1, logits.size(0), classes});
      kernels::add(d_bias, kernels::reduce(kernels::Reducer::sum, stacked, d_bias.dtype()), d_bias);
    }
  }
  return results;
}

/// Each row's gradient is unknown until backward, which therefore computes the logits again.
Tensor linear_loss_of_each_row(const LinearLossInputs& a) {
  const Profiled profiled(linear_loss_name);
  const auto derivative = [smoothing = a.smoothing](Backward& b, const Tensor& x, const Tensor& weight,
                                                    const Tensor& bias, const Tensor& targets) {
    const LinearLossInputs a{x, weight, bias, targets, smoothing};
    if (b.recording()) return b.delegate({a.reference(Reduction::none)});
    const LossesAndGradients results =
        linear_loss_by_blocks(a, kernels::dense(b.grad()), {b.needs(0), b.needs(1), b.needs(2)});
    for (size_t i = 0; i < 3; ++i) b.add(i, results.gradients.at(i));
  };
  return record(linear_loss_name, {a.x, a.weight, a.bias}, linear_loss_by_blocks(a, {}, {}).losses,
                saving(a.x, a.weight, a.bias, a.targets), derivative);
}

/// The gradients of a sum or mean are known up to one factor, so forward computes them while it has the logits.
Tensor linear_loss_total(const LinearLossInputs& a, Reduction reduction) {
  const Profiled profiled(linear_loss_name);
  const int64_t rows = a.x.size(0);
  const double share = reduction == Reduction::mean && rows > 0 ? 1 / static_cast<double>(rows) : 1;
  const auto is_wanted = [](const Tensor& x) { return detail::is_recorded({x}); };
  const Tensor g = detail::is_recorded({a.x, a.weight, a.bias}) ? full({rows}, share, a.x.type()) : Tensor();
  const auto [losses, gradients] =
      linear_loss_by_blocks(a, g, {is_wanted(a.x), is_wanted(a.weight), is_wanted(a.bias)});
  const Tensor total = kernels::reduce(kernels::Reducer::sum, view::reshaped(losses, {1, rows, 1}), DType::f64);
  kernels::scale(total, share, total);

  const auto derivative = [smoothing = a.smoothing, reduction](Backward& b, const Tensor& x, const Tensor& weight,
                                                               const Tensor& bias, const Tensor& targets,
                                                               const auto&... gradients) {
    if (b.recording()) return b.delegate({LinearLossInputs{x, weight, bias, targets, smoothing}.reference(reduction)});
    const bool is_one = b.grad().item<double>() == 1;
    for (size_t i = 0; const Tensor* gradient : {&gradients...}) {
      if (b.needs(i)) b.add(i, is_one ? *gradient : *gradient * b.grad());
      ++i;
    }
  };
  return record(linear_loss_name, {a.x, a.weight, a.bias}, view::reshaped(kernels::dense(total, a.x.dtype()), {}),
                saving(a.x, a.weight, a.bias, a.targets, gradients[0], gradients[1], gradients[2]), derivative);
}

/// Each row's loss, for a weight with an adapter. Backward computes each block's logits again.
Tensor linear_loss_in_checkpoints(const LinearLossInputs& a) {
  const int64_t block_rows = rows_in_a_block(a.weight.size(0));
  std::vector<Tensor> losses;
  for (int64_t first = 0; first == 0 || first < a.x.size(0); first += block_rows) {
    const Tensor targets = slice(a.targets, 0, first, first + block_rows);
    const auto loss = [weight = a.weight, bias = a.bias, targets, smoothing = a.smoothing](const Tensor& x) {
      return LinearLossInputs{x, weight, bias, targets, smoothing}.reference(Reduction::none);
    };
    losses.push_back(checkpoint(loss, slice(a.x, 0, first, first + block_rows)));
  }
  return cat(losses);
}

}  // namespace

Tensor linear_cross_entropy(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& targets,
                            const CrossEntropyOptions& options) {
  const OpCall call(x, weight, bias, targets);
  check_linear(linear_loss_name, x, weight, bias);
  check_targets(linear_loss_name, "inputs [..., in]", x, weight.size(0), targets, options);
  if (options.weight.defined()) return cross_entropy(linear(x, weight, bias), targets, options);

  // Drop the rows whose target is ignored.
  std::vector<int64_t> counted;
  for (int64_t row = 0; int64_t target : targets.to_vector<int64_t>()) {
    if (target != options.ignore_index) counted.push_back(row);
    ++row;
  }
  const int64_t count = targets.numel();
  const Tensor positions = tensor(counted);
  const auto kept = [&](const Tensor& all) {
    return positions.numel() == count ? all : index_select(all, 0, positions);
  };
  const Tensor rows = kept(reshape(x, {count, x.size(-1)}));
  const Tensor classes = kept(contiguous(flatten(targets)));
  const LinearLossInputs inputs{rows, weight, bias, classes, options.label_smoothing};
  const bool is_adapted = detail::has_adapter(weight);
  if (options.reduction != Reduction::none && !is_adapted) return linear_loss_total(inputs, options.reduction);
  const Tensor losses = is_adapted ? linear_loss_in_checkpoints(inputs) : linear_loss_of_each_row(inputs);
  if (options.reduction == Reduction::sum) return sum(losses);
  if (options.reduction == Reduction::mean) return sum(losses) / std::max<int64_t>(losses.numel(), 1);
  return reshape(index_add(zeros({count}, x.type()), 0, positions, losses), targets.shape());
}

}  // namespace reel
