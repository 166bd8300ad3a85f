// A binary Tree-LSTM (Tai, Socher and Manning 2015) that learns to evaluate expressions such as max(2, min(7, 4)). Each
// input has a graph of its own, and the model is a recursive function.
#include <reel/reel.h>

#include <algorithm>

using namespace reel;

// The symbols are the digits, and then the operators min and max.
constexpr int64_t digits = 10;
constexpr int64_t min_symbol = digits;
constexpr int64_t max_symbol = digits + 1;

constexpr int64_t hidden = 32;
constexpr int64_t gates = 5;  // input, candidate, a forget gate for each child, and output

struct Tree {
  int64_t symbol;  // a digit, or an operator on two children
  std::vector<Tree> children{};

  int64_t value() const {
    if (children.empty()) return symbol;
    const int64_t a = children[0].value();
    const int64_t b = children[1].value();
    return symbol == min_symbol ? std::min(a, b) : std::max(a, b);
  }
};

Tree random_tree(int depth, Generator& generator) {
  const auto draw = [&](uint64_t count) { return static_cast<int64_t>(generator() % count); };
  const auto child = [&] {
    return depth == 1 || draw(3) == 0 ? Tree{draw(digits)} : random_tree(depth - 1, generator);
  };
  return {min_symbol + draw(2), {child(), child()}};
}

struct TreeLSTM {
  nn::Embedding symbols;  // each symbol's term in the gates
  nn::Linear children, out;

  explicit TreeLSTM(const Scope& scope)
      : symbols(scope / "symbols", max_symbol + 1, gates * hidden),
        children(scope / "children", 2 * hidden, gates * hidden),
        out(scope / "out", hidden, digits) {}

  // Eq. 9 to 14, with a forget gate for each child. -> h and c, each [hidden]
  LSTMState encode(const Tree& tree) const {
    const LSTMState none{zeros({hidden}), zeros({hidden})};
    const bool is_leaf = tree.children.empty();
    const LSTMState left = is_leaf ? none : encode(tree.children[0]);
    const LSTMState right = is_leaf ? none : encode(tree.children[1]);
    const std::vector<Tensor> gate =
        chunk(select(symbols.weight, 0, tree.symbol) + children(cat({left.h, right.h})), gates);
    const Tensor c = sigmoid(gate[0]) * tanh(gate[1]) + sigmoid(gate[2]) * left.c + sigmoid(gate[3]) * right.c;
    return {sigmoid(gate[4]) * tanh(c), c};
  }

  // Draws trees, and gives their logits [count, digits] and their values [count].
  std::pair<Tensor, Tensor> try_on(int64_t count, int depth, Generator& generator) const {
    std::vector<Tensor> roots;
    std::vector<int64_t> values;
    while (std::ssize(roots) < count) {
      const Tree tree = random_tree(depth, generator);
      roots.push_back(encode(tree).h);
      values.push_back(tree.value());
    }
    return {out(stack(roots)), tensor(values)};
  }
};

int main() {
  constexpr int steps = 2000;
  ParameterStore params({.seed = 1});
  const TreeLSTM model(params.root());
  optim::Adam adam(params, {.lr = 2e-2, .max_grad_norm = 1, .schedule = optim::cosine_decay(steps)});
  Generator generator(1);
  for (int step = 0; step < steps; ++step) {
    Tape tape;
    const auto [logits, values] = model.try_on(16, 1 + step % 3, generator);
    adam.step(tape.backward(cross_entropy(logits, values)));
  }
  for (int depth : {3, 6}) {  // it has seen none deeper than 3
    const auto [logits, values] = model.try_on(1000, depth, generator);
    fmt::print("depth {}: accuracy {:.1f}%\n", depth, sum(argmax(logits, -1) == values).item<double>() / 10);
  }
}
