// A pointer-generator (See, Liu and Manning 2017), with the library's training loop and beam search. It learns to
// reverse a list and to swap each word that it knows for that word's partner. The other words are names, which it has
// no embedding or output for, and can only copy.
#include <reel/models/search/beam_search.h>
#include <reel/reel.h>

using namespace reel;

constexpr int64_t padding = 0;
constexpr int64_t unknown = 1;
constexpr int64_t start = 2;
constexpr int64_t end = 3;
constexpr int64_t first_word = 4;
constexpr int64_t vocab = 24;   // ids from here on stand for the names in one source
constexpr int64_t longest = 8;  // words in a list
constexpr int64_t hidden = 64;

struct PointerGenerator {
  struct State {
    Tensor source;  // [rows, positions]
    nn::Memory memory;
    LSTMState decoder;
    Tensor context;  // [rows, hidden], of the last step
  };

  nn::Embedding table;
  nn::LSTM encoder;
  nn::LSTMCell decoder;
  nn::Attention attention;
  nn::Linear out, gate;

  explicit PointerGenerator(const Scope& scope)
      : table(scope / "table", vocab, hidden),
        encoder(scope / "encoder", hidden, hidden / 2, {.bidirectional = true}),
        decoder(scope / "decoder", 2 * hidden, hidden),
        attention(scope / "attention", hidden, hidden, {.score = nn::Score::concat}),
        out(scope / "out", 2 * hidden, vocab),
        gate(scope / "gate", 3 * hidden, 1) {}

  Tensor embed(const Tensor& ids) const { return table(where(ids < vocab, ids, unknown)); }

  // Beam search calls `encode`, `step` and `reorder`.
  State encode(const optim::Sequences& source) const {
    const auto [states, last] = encoder(embed(source.ids), source.lengths);
    return {source.ids,
            attention.remember(states, source.lengths),
            {cat(unbind(last.h), 1), cat(unbind(last.c), 1)},
            zeros({states.size(0), hidden})};
  }

  // Eq. 8 and 9: a gate shares the probability between the vocabulary and the source's positions.
  search::Prediction step(State& state, const Tensor& tokens) const {
    // Read the last tokens [rows], and attend to the source.
    const Tensor input = embed(tokens);
    state.decoder = decoder(cat({input, state.context}, 1), state.decoder);
    const auto [context, weights] = attention(state.decoder.h, state.memory);
    state.context = context;
    // The probability of generating rather than copying: [rows, 1].
    const Tensor features = cat({state.decoder.h, context}, 1);
    const Tensor generating = sigmoid(gate(cat({features, input}, 1)));
    // Generate from the vocabulary, which is extended by a zero for each possible name.
    const Tensor generated = pad(generating * softmax(out(features), 1), {0, state.source.size(1)});
    // Copy: each position adds its attention weight to the id that stands there.
    const Tensor probs = scatter_add(generated, 1, state.source, (1 - generating) * weights);
    constexpr double eps = 1e-12;  // keeps the log finite
    return {log(probs + eps), weights};
  }

  static State reorder(const State& state, const search::Selection& selection) {
    const auto take = [&](const Tensor& x) { return index_select(x, 0, selection.rows); };
    return {take(state.source),
            {take(state.memory.keys), take(state.memory.values), take(state.memory.mask)},
            {take(state.decoder.h), take(state.decoder.c)},
            take(state.context)};
  }

  // target [batch, time], from the start token to the end token
  Tensor loss(const optim::Sequences& source, const Tensor& target) const {
    State state = encode(source);
    std::vector<Tensor> log_probs;
    for (const Tensor& tokens : unbind(slice(target, 1, 0, -1), 1)) log_probs.push_back(step(state, tokens).log_probs);
    return nll_loss(stack(log_probs, 1), slice(target, 1, 1), {.ignore_index = padding});
  }
};

struct Batch {
  std::vector<std::vector<int64_t>> sources;
  std::vector<std::vector<int64_t>> answers;
  std::vector<std::vector<int64_t>> targets;  // the answers between the start and end tokens

  Batch(int64_t rows, Generator& generator) {
    for (int64_t row = 0; row < rows; ++row) {
      std::vector<int64_t> source = randint(first_word, vocab, {longest}, generator).to_vector<int64_t>();
      std::vector<int64_t> answer;
      source.resize(2 + generator() % (longest - 1));
      int64_t next_name = vocab;
      for (int64_t& word : source) {
        if (generator() % 3 == 0) {  // a third of the words are names
          word = next_name;
          ++next_name;
        }
        answer.insert(answer.begin(), word < vocab ? word ^ 1 : word);  // 4 and 5 are partners, 6 and 7, and so on
      }
      sources.push_back(source);
      answers.push_back(answer);
      answer.insert(answer.begin(), start);
      answer.push_back(end);
      targets.push_back(answer);
    }
  }
};

// The percentage of lists that beam search gets wholly right.
double accuracy(const PointerGenerator& model, const Batch& batch) {
  const search::Request request{
      std::vector<search::Sentence>(batch.sources.size()), start, end, {padding, unknown, start}};
  const auto outputs = search::beam_search(model, optim::pad_sequences(batch.sources), request);
  double right = 0;
  for (size_t i = 0; i < outputs.size(); ++i) right += outputs[i][0].ids == batch.answers[i];
  return 100 * right / static_cast<double>(outputs.size());
}

int main() {
  constexpr int64_t epochs = 6;
  constexpr int64_t batches_per_epoch = 100;
  constexpr int64_t batch_size = 32;
  ParameterStore params({.seed = 1});
  const PointerGenerator model(params.root());
  optim::Adam adam(params,
                   {.lr = 1e-2, .max_grad_norm = 1, .schedule = optim::linear_decay(epochs * batches_per_epoch)});

  Generator held_out(2);
  const Batch dev(200, held_out);
  const Batch test(1000, held_out);
  const auto draw_batches = [&](Generator& generator) {
    std::vector<Batch> batches;
    while (std::ssize(batches) < batches_per_epoch) batches.emplace_back(batch_size, generator);
    return batches;
  };
  const auto loss = [&](const Batch& batch) {
    return optim::Loss{model.loss(optim::pad_sequences(batch.sources), optim::pad_sequences(batch.targets).ids)};
  };
  const auto validate = [&] { return optim::Figures{{"accuracy", accuracy(model, dev)}}; };
  const optim::Task<Batch> task{
      .batches = draw_batches, .loss = loss, .validate = validate, .metric = "accuracy", .maximize = true};
  const auto report = [](const optim::Validation& v) {
    fmt::print("epoch {}  loss {:.3f}  dev accuracy {:.1f}%\n", v.progress.epoch, v.progress.loss,
               v.figures.at("accuracy"));
  };
  optim::fit(params, adam, task, {.epochs = epochs, .on_validation = report});
  fmt::print("test accuracy {:.1f}%\n", accuracy(model, test));
}
