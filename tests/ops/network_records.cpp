#include "records.h"

namespace {

using Row = std::vector<double>;
using All = std::vector<Values>;

/// Entry `at` of the softmax of `count` scores. A score of -inf is left out, and no score at all gives 0.
double share(int64_t count, int64_t at, const std::function<double(int64_t)>& score) {
  return score(at) == -inf ? 0 : std::exp(score(at)) / total(count, TERM(std::exp(score(k))));
}

/// x[1] targets, of which 1 is ignored. x[0] is the logits, or else goes through the weight x[2] and the bias x[3].
double smoothed_loss(const All& x, int64_t row, double smoothing) {
  const auto logit = [&](int64_t label) {
    return x.size() == 2 ? x[0][{row, label}] : total(4, TERM((x[0][{row, k}] * x[2][{label, k}]))) + x[3][{label}];
  };
  const auto loss = [&](int64_t label) { return -std::log(share(wide, label, logit)); };
  const int64_t target = x[1].id({row});
  return target == 1 ? 0 : (1 - smoothing) * loss(target) + smoothing * total(wide, loss) / wide;
}

double dot(const Values& a, const Values& b, int64_t row) { return total(wide, TERM((a[{row, k}] * b[{row, k}]))); }

double standardised(const Values& x, const Shape& i) {
  const double centre = total(wide, TERM((x[{i[0], k}]))) / wide;
  return (x[i] - centre) / std::sqrt(total(wide, TERM(std::pow(x[{i[0], k}] - centre, 2))) / wide + 1e-5);
}

/// x[0] query, x[1] keys, x[3] mask; a scale of 0.5
double attention_weight(const All& x, int64_t row, int64_t query, int64_t at) {
  return share(4, at, [&](int64_t j) {
    return x[3][{row, query, j}] == 0 ? -inf : 0.5 * total(wide, TERM((x[0][{row, query, k}] * x[1][{row, j, k}])));
  });
}

/// x[0] query [batch, 2, wide], x[1] keys, x[2] values, x[3] mask, x[4] bias [2, 4]. The two queries are the last of
/// four.
double causal_context(const All& x, const Shape& i, const std::function<double(int64_t)>& kept) {
  const auto score = [&](int64_t j) {
    if (j > i[1] + 2 || x[3][{i[0], i[1], j}] == 0) return -inf;
    return total(wide, TERM((x[0][{i[0], i[1], k}] * x[1][{i[0], j, k}]))) / std::sqrt(wide) + x[4][{i[1], j}];
  };
  return total(4, TERM((share(4, k, score) * kept(k) * x[2][{i[0], k, i[2]}])));
}

/// x[0] query [2 heads, 4 + 0 + 1 + 2, 5], x[1] keys and x[2] values [2, 2 + 1 + 0 + 3, 5], x[3] bias [4 sequences, 1,
/// 1, 3]
double packed_context(const All& x, const Shape& i) {
  const int64_t sequence = i[1] < 4   ? 0
                           : i[1] < 5 ? 2
                                      : 3,
                first = sequence == 0 ? 0 : 3, count = Ids{2, 1, 0, 3}[sequence];
  const auto score = [&](int64_t j) {
    return 0.5 * total(5, TERM((x[0][{i[0], i[1], k}] * x[1][{i[0], first + j, k}]))) + x[3][{sequence, 0, 0, j}];
  };
  return total(count, TERM((share(count, k, score) * x[2][{i[0], first + k, i[2]}])));
}

double plain_context(const All& x, const Shape& i) {
  const auto score = [&](int64_t j) {
    return total(wide, TERM((x[0][{i[0], i[1], k}] * x[1][{i[0], j, k}]))) / std::sqrt(wide);
  };
  return total(4, TERM((share(4, k, score) * x[2][{i[0], k, i[2]}])));
}

Tensor causal_attention(const Inputs& x, double dropout) {
  Generator generator(5);  // as in `dropped`
  const Training training(generator);
  return scaled_dot_product_attention(x[0], x[1], x[2],
                                      {.mask = x[3], .bias = x[4], .causal = true, .dropout = dropout});
}

Tensor packed_attention(const Inputs& x) {
  return scaled_dot_product_attention(
      x[0], x[1], x[2],
      {.bias = x[3], .scale = 0.5, .query_lengths = i64({4, 0, 1, 2}), .key_lengths = i64({2, 1, 0, 3})});
}

constexpr int64_t steps = 4, features = 2, hidden = 5;

struct State {
  Row h, c;
};

/// PyTorch's equations. `w` points at weight_ih, weight_hh, bias_ih and bias_hh.
State step(int64_t gates, const Values* w, const Row& x, const State& old) {
  State next = old;
  for (int64_t j = 0; j < hidden; ++j) {
    const auto affine = [&](int side, const Row& v, int64_t gate) {
      return w[2 + side][{gate * hidden + j}] + total(std::ssize(v), TERM((w[side][{gate * hidden + j, k}] * v[k])));
    };
    const auto both = [&](int64_t gate) { return affine(0, x, gate) + affine(1, old.h, gate); };
    if (gates == 4) {
      next.c[j] = logistic(both(1)) * old.c[j] + logistic(both(0)) * std::tanh(both(2));
      next.h[j] = logistic(both(3)) * std::tanh(next.c[j]);
    } else if (gates == 1) {
      next.h[j] = std::tanh(both(0));
    } else {
      const double candidate = std::tanh(affine(0, x, 2) + logistic(both(0)) * affine(1, old.h, 2));
      next.h[j] = (1 - logistic(both(1))) * candidate + logistic(both(1)) * old.h[j];
    }
  }
  return next;
}

Row row_of(const Values& x, Shape index, int64_t size) {
  Row row;
  for (index.push_back(0); std::ssize(row) < size; ++index[index.size() - 1]) row.push_back(x[index]);
  return row;
}

void add_weights(Inputs& inputs, int64_t gates, int64_t input) {
  const int64_t rows = gates * hidden;
  for (const Shape& shape : {Shape{rows, input}, {rows, hidden}, {rows}, {rows}}) inputs.push_back(noise(shape) / 2);
}

/// The inputs are x, h, c and the weights. The output is h and, for an LSTM, c, side by side.
OpRecord cell_record(const std::string& name, int64_t gates) {
  Inputs inputs{noise({batch, features}), noise({batch, hidden}), noise({batch, hidden})};
  add_weights(inputs, gates, features);
  const auto op = [=](const Inputs& x) {
    if (gates == 1) return rnn_cell(x[0], x[1], {x[3], x[4], x[5], x[6]});
    if (gates == 3) return gru_cell(x[0], x[1], {x[3], x[4], x[5], x[6]});
    const auto [h, c] = lstm_cell(x[0], {x[1], x[2]}, {x[3], x[4], x[5], x[6]});
    return cat({h, c}, 1);
  };
  const auto oracle = [=](const All& x, const Shape& i) {
    const State next = step(gates, &x[3], row_of(x[0], {i[0]}, features),
                            {row_of(x[1], {i[0]}, hidden), row_of(x[2], {i[0]}, hidden)});
    return i[1] < hidden ? next.h[i[1]] : next.c[i[1] - hidden];
  };
  return {name, inputs, op, {batch, (gates == 4 ? 2 : 1) * hidden}, oracle};
}

/// One row through two layers in both directions: its outputs, its last h and its last c, end to end.
Row whole_sequence(int64_t gates, const All& x, int64_t row) {
  const int64_t length = x[1].id({row});
  std::vector<Row> sequence(length);
  for (int64_t t = 0; t < length; ++t) sequence[t] = row_of(x[0], {row, t}, features);
  Row result, h, c;
  const auto append = [](Row& to, const Row& more) { to.insert(to.end(), more.begin(), more.end()); };
  for (int64_t layer = 0; layer < 2; ++layer) {
    std::vector<Row> outputs(length);
    for (int64_t set : {2 * layer, 2 * layer + 1}) {
      State state{row_of(x[2], {row, set}, hidden), row_of(x[3], {row, set}, hidden)};
      for (int64_t n = 0; n < length; ++n) {
        const int64_t t = set % 2 == 0 ? n : length - 1 - n;
        state = step(gates, &x[4 + 4 * set], sequence[t], state);
        append(outputs[t], state.h);
      }
      append(h, state.h), append(c, state.c);
    }
    sequence = outputs;
  }
  for (const Row& output : sequence) append(result, output);
  result.resize(steps * 2 * hidden);
  append(result, h), append(result, c);
  return result;
}

/// The inputs are x, lengths, h and c with the batch first, and four sets of weights.
OpRecord sequence_record(const std::string& name, int64_t gates) {
  Inputs inputs{noise({batch, steps, features}), i64({2, 4, 0}), noise({batch, 4, hidden}), noise({batch, 4, hidden})};
  for (int64_t input : {features, features, 2 * hidden, 2 * hidden}) add_weights(inputs, gates, input);
  const auto op = [=](const Inputs& x) {
    std::vector<RecurrentWeights> weights;
    for (size_t k = 4; k < x.size(); k += 4) weights.push_back({x[k], x[k + 1], x[k + 2], x[k + 3]});
    const auto swapped = [](const Tensor& state) { return transpose(state, 0, 1); };
    if (gates < 4) {
      const auto [output, h] =
          gates == 3 ? gru(x[0], x[1], swapped(x[2]), weights, {.bidirectional = true})
                     : rnn(x[0], x[1], swapped(x[2]), weights, Nonlinearity::tanh, {.bidirectional = true});
      return cat({flatten(output, 1), flatten(swapped(h), 1)}, 1);
    }
    const auto [output, last] = lstm(x[0], x[1], {swapped(x[2]), swapped(x[3])}, weights, {.bidirectional = true});
    return cat({flatten(output, 1), flatten(swapped(last.h), 1), flatten(swapped(last.c), 1)}, 1);
  };
  return {name,
          inputs,
          op,
          {batch, (steps * 2 + (gates == 4 ? 8 : 4)) * hidden},
          ORACLE(whole_sequence(gates, x, i[0])[i[1]])};
}

Tensor dropped(const Tensor& x, Tensor (*drop)(const Tensor&, double) = dropout) {
  Generator generator(5);
  const Training training(generator);
  return drop(x, 0.25);
}

/// An element of heads of 2 x `wide`, as the real or the imaginary part of (a + b i) (cosine + sine i).
double turned_pair(const Values& x, const Shape& i, double cosine, double sine) {
  const bool is_real = i[2] / wide % 2 == 0;
  const double other = x[{i[0], i[1], is_real ? i[2] + wide : i[2] - wide}];
  return x[i] * cosine + (is_real ? -other : other) * sine;
}

/// positions [time] -> [time, pairs] for two heads of `x`: pair k turns by k radians at each position
Tensor angles_at(const Tensor& positions, const Tensor& x) {
  return cast(unsqueeze(positions, 1) * arange(x.dim() == 0 ? 1 : x.size(-1) / 4), x.dtype());
}

}  // namespace

// clang-format off
std::vector<OpRecord> network_records() {
  const Tensor rows = noise({batch, wide}), cube = noise({batch, 2, wide}), mask = noise({batch, wide}) > -0.5;
  const Inputs labelled{rows, i64({18, 1, 0})}, layer{noise({batch, 4}), labelled[1], noise({wide, 4}), noise({wide})};
  const Inputs attended{cube, noise({batch, 4, wide}) / 2, noise({batch, 4, 5}), unsqueeze(length_mask(i64({4, 0, 2}), 4), 1)};
  const auto attend = [](const Inputs& x) { return attention(x[0], x[1], x[2], {.mask = x[3], .scale = 0.5}); };
  const Inputs biased{attended[0], attended[1], attended[2], attended[3], noise({2, 4})};
  const Inputs packed{noise({2, 7, 5}), noise({2, 6, 5}), noise({2, 6, 5}), noise({4, 1, 1, 3})};
  const Values kept_weights(dropped(ones({batch, 2, 4})) != 0);
  const Values kept(dropped(ones({batch, wide})) != 0);
  return {
      {"matmul", {cube, noise({wide, 5})}, OP(matmul(x[0], x[1])), {batch, 2, 5},
       ORACLE(total(wide, TERM((x[0][{i[0], i[1], k}] * x[1][{k, i[2]}]))))},
      {"matmul of broadcast stacks", {noise({batch, 1, 2, 4}), noise({2, 4, 5})}, OP(matmul(x[0], x[1])), {batch, 2, 2, 5},
       ORACLE(total(4, TERM((x[0][{i[0], 0, i[2], k}] * x[1][{i[1], k, i[3]}]))))},
      {"matmul of tiny matrices", {noise({batch, 3, 4}), noise({batch, 4, 2})}, OP(matmul(x[0], x[1])), {batch, 3, 2},
       ORACLE(total(4, TERM((x[0][{i[0], i[1], k}] * x[1][{i[0], k, i[2]}]))))},
      {"matmul by a vector", {rows, noise({wide})}, OP(matmul(x[0], x[1])), {batch},
       ORACLE(total(wide, TERM((x[0][{i[0], k}] * x[1][{k}]))))},
      {"matmul of a vector", {noise({2}), cube}, OP(matmul(x[0], x[1])), {batch, wide},
       ORACLE(total(2, TERM((x[0][{k}] * x[1][{i[0], k, i[1]}]))))},
      {"linear", {cube, noise({5, wide}), noise({5})}, OP(linear(x[0], x[1], x[2])), {batch, 2, 5},
       ORACLE(x[2][i] + total(wide, TERM((x[0][{i[0], i[1], k}] * x[1][{i[2], k}]))))},

      {"softmax", {rows, mask}, OP(softmax(x[0], -1, x[1])), {batch, wide},
       ORACLE(share(wide, i[1], TERM((x[1][{i[0], k}] == 1 ? x[0][{i[0], k}] : -inf))))},
      {"softmax along a middle dimension", {cube}, OP(softmax(x[0], 1)), {batch, 2, wide},
       ORACLE(share(2, i[1], TERM((x[0][{i[0], k, i[2]}]))))},
      {"softmax with no mask", {rows}, OP(softmax(x[0], -1)), {batch, wide}, ORACLE(share(wide, i[1], TERM((x[0][{i[0], k}]))))},
      {"softmax down narrow columns", {noise({batch, 4, 2})}, OP(softmax(x[0], 1)), {batch, 4, 2},
       ORACLE(share(4, i[1], TERM((x[0][{i[0], k, i[2]}]))))},
      {"log_softmax along a middle dimension", {cube}, OP(log_softmax(x[0], 1)), {batch, 2, wide},
       ORACLE(std::log(share(2, i[1], TERM((x[0][{i[0], k, i[2]}])))))},
      {"log_softmax", {rows}, OP(log_softmax(x[0], 1)), {batch, wide},
       ORACLE(std::log(share(wide, i[1], TERM((x[0][{i[0], k}])))))},
      {"log_softmax with a mask", {rows, mask}, OP(where(x[1], log_softmax(x[0], 1, x[1]), 0)), {batch, wide},
       ORACLE(x[1][i] == 0 ? 0 : std::log(share(wide, i[1], TERM((x[1][{i[0], k}] == 1 ? x[0][{i[0], k}] : -inf)))))},
      {"cross_entropy", labelled, OP(cross_entropy(x[0], x[1], {.label_smoothing = 0.1, .ignore_index = 1})), {},
       ORACLE(total(batch, TERM(smoothed_loss(x, k, 0.1))) / 2)},
      {"cross_entropy summed", labelled, OP(cross_entropy(x[0], x[1], {0, 1, Reduction::sum})), {},
       ORACLE(total(batch, TERM(smoothed_loss(x, k, 0))))},
      {"cross_entropy of each row", labelled, OP(cross_entropy(x[0], x[1], {1, 1, Reduction::none})), {batch},
       ORACLE(smoothed_loss(x, i[0], 1))},
      {"linear_cross_entropy", layer, OP(linear_cross_entropy(x[0], x[2], x[3], x[1], {0.1, 1})), {},
       ORACLE(total(batch, TERM(smoothed_loss(x, k, 0.1))) / 2)},
      {"linear_cross_entropy summed", layer, OP(linear_cross_entropy(x[0], x[2], x[3], x[1], {0, 1, Reduction::sum})), {},
       ORACLE(total(batch, TERM(smoothed_loss(x, k, 0))))},
      {"linear_cross_entropy of each row", layer,
       OP(linear_cross_entropy(x[0], x[2], x[3], x[1], {0.5, 1, Reduction::none})), {batch},
       ORACLE(smoothed_loss(x, i[0], 0.5))},

      {"dropout", {rows}, OP(dropped(x[0])), {batch, wide}, ORACLE(kept[i] * x[0][i] / 0.75)},
      {"dropout2d", {noise({batch, wide, 2, 2})}, OP(dropped(x[0], dropout2d)), {batch, wide, 2, 2},
       ORACLE((kept[{i[0], i[1]}] * x[0][i] / 0.75))},
      {"rotary_embedding", {noise({batch, 2, 4 * wide}), noise({2, wide}), noise({2, wide})}, OP(rotary_embedding(x[0], x[1], x[2])),
       {batch, 2, 4 * wide}, ORACLE(turned_pair(x[0], i, (x[1][{i[1], i[2] % wide}]), (x[2][{i[1], i[2] % wide}])))},
      {"rotary_embedding by fixed angles", {noise({batch, 2, 4 * wide}), i64({0, 3})},
       OP(rotary_embedding(x[0], cos(angles_at(x[1], x[0])), sin(angles_at(x[1], x[0])))), {batch, 2, 4 * wide},
       ORACLE(turned_pair(x[0], i, std::cos(x[1][{i[1]}] * (i[2] % wide)), std::sin(x[1][{i[1]}] * (i[2] % wide))))},
      {"layer_norm", {rows, noise({wide}), noise({wide})}, OP(layer_norm(x[0], x[1], x[2])), {batch, wide},
       ORACLE(standardised(x[0], i) * x[1][i] + x[2][i])},
      {"rms_norm", {rows, noise({wide})}, OP(rms_norm(x[0], x[1], 0.1)), {batch, wide},
       ORACLE(x[0][i] * x[1][i] / std::sqrt(dot(x[0], x[0], i[0]) / wide + 0.1))},
      {"normalize", {rows}, OP(normalize(x[0])), {batch, wide}, ORACLE(x[0][i] / std::sqrt(dot(x[0], x[0], i[0])))},
      {"cosine_similarity", {rows, noise({wide})}, OP(cosine_similarity(x[0], x[1])), {batch},
       ORACLE(dot(x[0], x[1], i[0]) / std::sqrt(dot(x[0], x[0], i[0]) * dot(x[1], x[1], i[0])))},

      {"attention weights", attended, OP(attend(x).weights), {batch, 2, 4}, ORACLE(attention_weight(x, i[0], i[1], i[2]))},
      {"attention context", attended, OP(attend(x).context), {batch, 2, 5},
       ORACLE(total(4, TERM((attention_weight(x, i[0], i[1], k) * x[2][{i[0], k, i[2]}]))))},

      {"scaled_dot_product_attention", biased, OP(causal_attention(x, 0)), {batch, 2, 5},
       ORACLE(causal_context(x, i, [](int64_t) { return 1; }))},
      {"scaled_dot_product_attention with no options", {biased[0], biased[1], biased[2]}, OP(scaled_dot_product_attention(x[0], x[1], x[2])),
       {batch, 2, 5}, plain_context},
      {"scaled_dot_product_attention with dropout", biased, OP(causal_attention(x, 0.25)), {batch, 2, 5},
       ORACLE(causal_context(x, i, TERM((kept_weights[{i[0], i[1], k}] / 0.75))))},
      {"scaled_dot_product_attention of packed sequences", packed, packed_attention, {2, 7, 5}, packed_context},

      cell_record("lstm_cell", 4),
      cell_record("gru_cell", 3),
      cell_record("rnn_cell", 1),
      sequence_record("rnn", 1),
      {"detach", {i64({1, 2})}, OP(detach(LSTMState{.c = x[0]}).c), {2}, ORACLE(x[0][i])},
      sequence_record("lstm", 4),
      sequence_record("gru", 3),
  };
}
// clang-format on
