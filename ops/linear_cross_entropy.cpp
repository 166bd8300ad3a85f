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
#include <optional>

namespace reel {
namespace {

struct LinearLossOptions {
  double smoothing;
  std::optional<double> alpha{};  ///< of a consistency loss. Rows 2i and 2i + 1 are then two passes of one target

  const char* name() const { return alpha ? "linear_consistency_loss" : "linear_cross_entropy"; }
};

/// x [rows, in] and targets [rows], none of them ignored.
struct LinearLossInputs {
  const Tensor &x, &weight, &bias, &targets;
  LinearLossOptions options;

  /// The same loss from plain ops. A consistency loss is always a mean, whatever `reduction` says.
  Tensor reference(Reduction reduction) const {
    const Tensor logits = linear(x, weight, bias);
    if (!options.alpha) return cross_entropy(logits, targets, {options.smoothing, -1, reduction});
    const int64_t pairs = x.size(0) / 2;
    const Tensor passes = reshape(logits, {pairs, 2, weight.size(0)});
    return consistency_loss(select(passes, 1, 0), select(passes, 1, 1), select(reshape(targets, {pairs, 2}), 1, 0),
                            {*options.alpha, options.smoothing, -1});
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
  const int64_t passes = a.options.alpha ? 2 : 1;  // a target's passes must lie in one block
  const auto start_of = [&](int64_t block) { return rows / passes * block / blocks * passes; };
  LossesAndGradients results{empty({rows}, a.x.type()), {}};
  auto& [d_x, d_weight, d_bias] = results.gradients;
  if (wanted[0]) d_x = empty(a.x.shape(), a.x.type());
  if (wanted[1]) d_weight = empty(a.weight.shape(), a.x.type());
  if (wanted[2]) d_bias = zeros({classes}, a.x.type());
  for (int64_t i = 0; i < blocks; ++i) {
    const auto block = [first = start_of(i), end = start_of(i + 1)](const Tensor& all) {
      return all.defined() ? view::sliced(all, 0, first, end - first) : all;
    };

    // Forward. The kernel overwrites the logits with their gradient.
    const Tensor logits = kernels::gemm(block(a.x), view::transposed(a.weight), a.bias);
    const auto [smoothing, alpha] = a.options;
    if (alpha) {
      kernels::consistency_in_place(logits, block(a.targets), block(g), smoothing, *alpha, block(results.losses));
    } else {
      kernels::cross_entropy_in_place(logits, block(a.targets), block(g), smoothing, block(results.losses));
    }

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
  const Profiled profiled(a.options.name());
  const auto derivative = [options = a.options](Backward& b, const Tensor& x, const Tensor& weight, const Tensor& bias,
                                                const Tensor& targets) {
    const LinearLossInputs a{x, weight, bias, targets, options};
    if (b.recording()) return b.delegate({a.reference(Reduction::none)});
    const LossesAndGradients results =
        linear_loss_by_blocks(a, kernels::dense(b.grad()), {b.needs(0), b.needs(1), b.needs(2)});
    for (size_t i = 0; i < 3; ++i) b.add(i, results.gradients.at(i));
  };
  return record(a.options.name(), {a.x, a.weight, a.bias}, linear_loss_by_blocks(a, {}, {}).losses,
                saving(a.x, a.weight, a.bias, a.targets), derivative);
}

/// The gradients of a sum or mean are known up to one factor, so forward computes them while it has the logits.
Tensor linear_loss_total(const LinearLossInputs& a, Reduction reduction) {
  const Profiled profiled(a.options.name());
  const int64_t rows = a.x.size(0);
  const double share = reduction == Reduction::mean && rows > 0 ? 1 / static_cast<double>(rows) : 1;
  const auto is_wanted = [](const Tensor& x) { return detail::is_recorded({x}); };
  const Tensor g = detail::is_recorded({a.x, a.weight, a.bias}) ? full({rows}, share, a.x.type()) : Tensor();
  const auto [losses, gradients] =
      linear_loss_by_blocks(a, g, {is_wanted(a.x), is_wanted(a.weight), is_wanted(a.bias)});
  const Tensor total = kernels::reduce(kernels::Reducer::sum, view::reshaped(losses, {1, rows, 1}), DType::f64);
  kernels::scale(total, share, total);

  const auto derivative = [options = a.options, reduction](Backward& b, const Tensor& x, const Tensor& weight,
                                                           const Tensor& bias, const Tensor& targets,
                                                           const auto&... gradients) {
    if (b.recording()) return b.delegate({LinearLossInputs{x, weight, bias, targets, options}.reference(reduction)});
    const bool is_one = b.grad().item<double>() == 1;
    for (size_t i = 0; const Tensor* gradient : {&gradients...}) {
      if (b.needs(i)) b.add(i, is_one ? *gradient : *gradient * b.grad());
      ++i;
    }
  };
  return record(a.options.name(), {a.x, a.weight, a.bias}, view::reshaped(kernels::dense(total, a.x.dtype()), {}),
                saving(a.x, a.weight, a.bias, a.targets, gradients[0], gradients[1], gradients[2]), derivative);
}

/// For a weight with an adapter: `loss_of(inputs)` for each block, whose logits backward computes again.
std::vector<Tensor> linear_loss_in_checkpoints(const LinearLossInputs& a, Tensor (*loss_of)(const LinearLossInputs&)) {
  const int64_t block_rows =
      rows_in_a_block(a.weight.size(0)) / 2 * 2;  // even, so that a target's two passes stay together
  std::vector<Tensor> losses;
  for (int64_t first = 0; first == 0 || first < a.x.size(0); first += block_rows) {
    const Tensor targets = slice(a.targets, 0, first, first + block_rows);
    const auto loss = [weight = a.weight, bias = a.bias, targets, options = a.options, loss_of](const Tensor& x) {
      return loss_of({x, weight, bias, targets, options});
    };
    losses.push_back(checkpoint(loss, slice(a.x, 0, first, first + block_rows)));
  }
  return losses;
}

/// The rows whose target is not ignored.
class CountedRows {
 public:
  CountedRows(const Tensor& targets, int64_t ignore_index) : all_(targets.numel()) {
    std::vector<int64_t> counted;
    for (int64_t row = 0; int64_t target : targets.to_vector<int64_t>()) {
      if (target != ignore_index) counted.push_back(row);
      ++row;
    }
    positions_ = tensor(counted);
  }

  /// [..., in] -> [counted, in]
  Tensor of_inputs(const Tensor& x) const { return kept(reshape(x, {all_, x.size(-1)})); }
  Tensor of_targets(const Tensor& targets) const { return kept(contiguous(flatten(targets))); }

  /// [counted] -> [all], with 0 for the others
  Tensor spread(const Tensor& losses) const { return index_add(zeros({all_}, losses.type()), 0, positions_, losses); }

 private:
  Tensor kept(const Tensor& rows) const {
    return positions_.numel() == all_ ? rows : index_select(rows, 0, positions_);
  }

  int64_t all_;
  Tensor positions_;
};

}  // namespace

Tensor linear_cross_entropy(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& targets,
                            const CrossEntropyOptions& options) {
  const OpCall call(x, weight, bias, targets);
  const LinearLossOptions own{options.label_smoothing};
  check_linear(own.name(), x, weight, bias);
  check_targets(own.name(), "inputs [..., in]", x, weight.size(0), targets, options);
  if (options.weight.defined()) return cross_entropy(linear(x, weight, bias), targets, options);

  const CountedRows counted(targets, options.ignore_index);
  const Tensor rows = counted.of_inputs(x);
  const Tensor classes = counted.of_targets(targets);
  const LinearLossInputs inputs{rows, weight, bias, classes, own};
  const bool is_adapted = detail::has_adapter(weight);
  if (options.reduction != Reduction::none && !is_adapted) return linear_loss_total(inputs, options.reduction);
  const auto of_each_row = [](const LinearLossInputs& block) { return block.reference(Reduction::none); };
  const Tensor losses =
      is_adapted ? cat(linear_loss_in_checkpoints(inputs, of_each_row)) : linear_loss_of_each_row(inputs);
  if (options.reduction == Reduction::sum) return sum(losses);
  if (options.reduction == Reduction::mean) return sum(losses) / std::max<int64_t>(losses.numel(), 1);
  return reshape(counted.spread(losses), targets.shape());
}

Tensor linear_consistency_loss(const Tensor& first, const Tensor& second, const Tensor& weight, const Tensor& bias,
                               const Tensor& targets, const ConsistencyOptions& options) {
  const OpCall call(first, second, weight, bias, targets);
  const LinearLossOptions own{options.label_smoothing, options.alpha};
  check_passes(own.name(), first, second, options);
  check_linear(own.name(), first, weight, bias);
  check_targets(own.name(), "inputs [..., in]", first, weight.size(0), targets,
                {options.label_smoothing, options.ignore_index});

  const CountedRows counted(targets, options.ignore_index);
  const Tensor once = counted.of_targets(targets);
  const Tensor classes = flatten(stack({once, once}, 1));
  const Tensor rows =
      reshape(stack({counted.of_inputs(first), counted.of_inputs(second)}, 1), {classes.numel(), first.size(-1)});
  const LinearLossInputs inputs{rows, weight, bias, classes, own};
  if (!detail::has_adapter(weight)) return linear_loss_total(inputs, Reduction::mean);
  const auto summed = [](const LinearLossInputs& block) { return block.reference(Reduction::mean) * block.x.size(0); };
  return sum(stack(linear_loss_in_checkpoints(inputs, summed))) / std::max<int64_t>(rows.size(0), 1);
}

}  // namespace reel
