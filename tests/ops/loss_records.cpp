#include "records.h"

namespace {

using All = std::vector<Values>;

double log_share(const Values& logits, int64_t row, int64_t label) {
  return logits[{row, label}] - std::log(total(wide, TERM(std::exp(logits[{row, k}]))));
}

/// x[0] logits, x[1] targets, x[2] class weights; a smoothing of 0.2, and class 1 ignored
double weighted_loss(const All& x) {
  double sum = 0, weights = 0;
  for (int64_t row = 0; row < batch; ++row) {
    const int64_t target = x[1].id({row});
    if (target == 1) continue;
    const auto term = [&](int64_t label) { return -x[2][{label}] * log_share(x[0], row, label); };
    sum += 0.8 * term(target) + 0.2 * total(wide, term) / wide;
    weights += x[2][{target}];
  }
  return sum / weights;
}

/// Of two passes' logits, with an alpha of 3, a smoothing of 0.2, and class 1 ignored
double consistency(const Values& first, const Values& second, const Values& targets) {
  double sum = 0;
  double counted = 0;
  for (int64_t row = 0; row < batch; ++row) {
    if (targets.id({row}) == 1) continue;
    for (const auto& [own, other] : {std::pair(&first, &second), std::pair(&second, &first)}) {
      const auto log_p = [&, own = own](int64_t k) { return log_share(*own, row, k); };
      const auto log_q = [&, other = other](int64_t k) { return log_share(*other, row, k); };
      sum -= (0.8 * log_p(targets.id({row})) + 0.2 * total(wide, log_p) / wide) / 2;
      sum += 0.75 * total(wide, TERM(std::exp(log_p(k)) * (log_p(k) - log_q(k))));
    }
    ++counted;
  }
  return sum / counted;
}

/// x[pass] [batch, 4] through the layer x[3] and x[4]
Values logits_of(const All& x, size_t pass) {
  std::vector<double> logits;
  each_index({batch, wide}, [&](const Shape& i) {
    logits.push_back(x[4][{i[1]}] + total(4, TERM((x[pass][{i[0], k}] * x[3][{i[1], k}]))));
  });
  return Values(reshape(tensor(logits), {batch, wide}));
}

double huber(double error) { return std::abs(error) < 0.5 ? error * error / 2 : 0.5 * (std::abs(error) - 0.25); }

double binary_loss(double p, double target, double weight = 1) {
  return -weight * target * std::log(p) - (1 - target) * std::log(1 - p);
}

/// A target that needs no gradient takes another path. Integers stand for its quarters; floats, as when timed, for
/// itself.
OpRecord fixed_target_record(const std::string& name, const Tensor& input,
                             Tensor (*loss)(const Tensor&, const Tensor&, Reduction), double (*term)(double, double)) {
  const auto op = [=](const Inputs& x) {
    return loss(x[0], is_floating(x[1].dtype()) ? x[1] : cast(x[1], x[0].dtype()) / 4, Reduction::mean);
  };
  const auto oracle = [=](const All& x, const Shape&) {
    return total(batch * wide, TERM(term(x[0][{k / wide, k % wide}], x[1][{k / wide, k % wide}] / 4))) / (batch * wide);
  };
  return {
      name + " to a fixed target", {input, reshape(remainder(arange(batch * wide), 5), {batch, wide})}, op, {}, oracle};
}

/// Sums over every path through 4 classes that spells the target, once repeats are merged and the blanks, 0, dropped.
double every_path(const All& x, int64_t row) {
  Ids target(x[3].id({row}));
  for (int64_t k = 0; k < std::ssize(target); ++k) target[k] = x[1].id({row, k});
  double probability = 0;
  each_index(Ids(x[2].id({row}), 4), [&](const Shape& path) {
    Ids spelt;
    for (int64_t t = 0; t < path.size(); ++t) {
      if (path[t] != 0 && (t == 0 || path[t] != path[t - 1])) spelt.push_back(path[t]);
    }
    if (spelt != target) return;
    const auto normaliser = [&](int64_t t) { return total(4, [&](int64_t c) { return std::exp(x[0][{row, t, c}]); }); };
    probability += std::exp(total(path.size(), TERM(x[0][(Shape{row, k, path[k]})] - std::log(normaliser(k)))));
  });
  return -std::log(probability);
}

}  // namespace

// clang-format off
std::vector<OpRecord> loss_records() {
  const Shape s{batch, wide};
  const Tensor logits = noise(s), shares = 0.1 + 0.8 * sigmoid(noise(s)), classes = i64({18, 1, 0});
  const Inputs pair{logits, noise(s)};
  const Inputs spoken{noise({batch, 5, 4}), i64({2, 2, 1, 3, 1, 1, 1, 1, 1}, {batch, 3}), i64({5, 4, 4}), i64({3, 2, 0})};
  const auto ctc = [](const Inputs& x, Reduction reduction) {
    return ctc_loss(log_softmax(x[0], -1), x[1], x[2], x[3], {.reduction = reduction, .zero_infinity = true});
  };
  return {
      {"cross_entropy with class weights", {logits, classes, positive({wide})},
       OP(cross_entropy(x[0], x[1], {.label_smoothing = 0.2, .ignore_index = 1, .weight = x[2]})), {}, ORACLE(weighted_loss(x))},
      {"cross_entropy against probabilities", {logits, shares / wide}, OP(cross_entropy(x[0], x[1], {.label_smoothing = 0.2})), {},
       ORACLE(-total(batch * wide, TERM((0.8 * x[1][{k / wide, k % wide}] + 0.2 / wide) * log_share(x[0], k / wide, k % wide))) / batch)},
      {"consistency_loss", {logits, shares, classes}, OP(consistency_loss(x[0], x[1], x[2], {3, 0.2, 1})), {},
       ORACLE(consistency(x[0], x[1], x[2]))},
      {"linear_consistency_loss", {noise({batch, 4}), positive({batch, 4}), classes, noise({wide, 4}), noise({wide})},
       OP(linear_consistency_loss(x[0], x[1], x[3], x[4], x[2], {3, 0.2, 1})), {}, ORACLE(consistency(logits_of(x, 0), logits_of(x, 1), x[2]))},
      {"nll_loss", {logits, classes}, OP(nll_loss(x[0], x[1], {.ignore_index = 1})), {}, ORACLE((-(x[0][{0, 18}] + x[0][{2, 0}]) / 2))},
      {"kl_div", {logits, shares}, OP(kl_div(x[0], x[1], Reduction::none)), s, ORACLE(x[1][i] * (std::log(x[1][i]) - x[0][i]))},
      {"mse_loss", pair, OP(mse_loss(x[0], x[1])), {},
       ORACLE(total(batch * wide, TERM(std::pow(x[0][{k / wide, k % wide}] - x[1][{k / wide, k % wide}], 2))) / (batch * wide))},
      {"l1_loss", pair, OP(l1_loss(x[0], x[1], Reduction::sum)), {},
       ORACLE(total(batch * wide, TERM(std::abs(x[0][{k / wide, k % wide}] - x[1][{k / wide, k % wide}]))))},
      {"huber_loss", pair, OP(huber_loss(x[0], x[1], Reduction::none, 0.5)), s, ORACLE(huber(x[0][i] - x[1][i]))},
      {"binary_cross_entropy", {shares, sigmoid(logits)}, OP(binary_cross_entropy(x[0], x[1], Reduction::none)), s,
       ORACLE(binary_loss(x[0][i], x[1][i]))},
      {"binary_cross_entropy_with_logits", {logits, shares, positive({wide})},
       OP(binary_cross_entropy_with_logits(x[0], x[1], Reduction::none, x[2])), s,
       ORACLE(binary_loss(logistic(x[0][i]), x[1][i], x[2][i]))},
      {"cross_entropy with class weights alone", {logits, classes, positive({wide})}, OP(cross_entropy(x[0], x[1], {.weight = x[2]})), {},
       ORACLE(-total(batch, TERM(x[2][{x[1].id({k})}] * log_share(x[0], k, x[1].id({k})))) / total(batch, TERM(x[2][{x[1].id({k})}])))},
      fixed_target_record("kl_div", logits, kl_div, [](double x, double p) { return p == 0 ? 0 : p * (std::log(p) - x); }),
      fixed_target_record("mse_loss", logits, mse_loss, [](double x, double target) { return (x - target) * (x - target); }),
      fixed_target_record("l1_loss", logits, l1_loss, [](double x, double target) { return std::abs(x - target); }),
      fixed_target_record("huber_loss", logits, [](const Tensor& x, const Tensor& t, Reduction r) { return huber_loss(x, t, r, 0.5); },
                          [](double x, double target) { return huber(x - target); }),
      fixed_target_record("binary_cross_entropy", shares, binary_cross_entropy, [](double p, double target) { return binary_loss(p, target); }),
      fixed_target_record("binary_cross_entropy_with_logits", logits,
                          [](const Tensor& x, const Tensor& t, Reduction r) { return binary_cross_entropy_with_logits(x, t, r); },
                          [](double x, double target) { return binary_loss(logistic(x), target); }),
      {"ctc_loss of each row", spoken, OP(ctc(x, Reduction::none)), {batch}, ORACLE(every_path(x, i[0]))},
      {"ctc_loss", spoken, OP(ctc(x, Reduction::mean)), {},
       ORACLE(total(batch, TERM(every_path(x, k) / std::max(x[3][{k}], 1.0))) / batch)},
  };
}
// clang-format on
