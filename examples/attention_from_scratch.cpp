// An attention seq2seq from basic ops and layers. It learns to spell words backwards, then shows where it looked.
// This is the model of `reel-seq2seq train --arch dot`, down to the names of its weights.
#include <reel/reel.h>

#include <cmath>
#include <string>
#include <vector>

using namespace reel;

// The tokens: a few special ones, and then the letters a to z.
constexpr int64_t padding = 0;
constexpr int64_t start = 2;
constexpr int64_t end = 3;
constexpr int64_t first_letter = 4;
constexpr int64_t vocab = first_letter + 26;

struct Seq2Seq {
  nn::Embedding source_table, target_table;
  nn::Linear source_map, target_map;
  nn::LSTM encoder, decoder;
  nn::Linear combine, narrow, out;

  Seq2Seq(const Scope& scope, int64_t embedding, int64_t hidden, int64_t layers)
      : source_table(scope / "src_emb", vocab, embedding),
        target_table(scope / "tgt_emb", vocab, embedding),
        source_map(scope / "src_proj", embedding, hidden),
        target_map(scope / "tgt_proj", embedding, hidden),
        encoder(scope / "encoder", hidden, hidden, {.layers = layers}),
        decoder(scope / "decoder", hidden, hidden, {.layers = layers}),
        combine(scope / "combine", 2 * hidden, hidden),
        narrow(scope / "out" / "0", hidden, embedding),
        out(scope / "out" / "1", embedding, vocab) {}

  // Both sides turn ids [batch, time] into states [batch, time, hidden]. The decoder starts from zeros, so all that it
  // learns of the source has to come through attention.
  Tensor encode(const Tensor& source) const { return encoder(source_map(source_table(source))).output; }
  Tensor decode(const Tensor& prefix) const { return decoder(target_map(target_table(prefix))).output; }

  // Attention, part one: where to look. Each decoder state scores each encoder state by their dot product, and softmax
  // makes the scores weights that sum to 1. Padding scores -infinity, and so weighs nothing.
  // -> [batch, target time, source time]
  static Tensor attention_weights(const Tensor& states, const Tensor& memory, const Tensor& source) {
    const Tensor scores = matmul(states, transpose(memory, 1, 2));
    const Tensor is_padding = unsqueeze(source == padding, 1);  // [batch, 1, source time]
    return softmax(masked_fill(scores, is_padding, -INFINITY), -1);
  }

  // Part two: look. The context is the weighted mean of the encoder's states, and the next token is predicted from the
  // decoder's state and its context together. -> [batch, target time, vocab]
  Tensor logits(const Tensor& states, const Tensor& memory, const Tensor& weights) const {
    const Tensor context = matmul(weights, memory);  // [batch, target time, hidden]
    const Tensor combined = tanh(combine(cat({states, context}, -1)));
    return out(narrow(combined));
  }

  // In training the decoder reads the right tokens, one step late: given "<start> c b", it is to say "c b a".
  Tensor loss(const Tensor& source, const Tensor& target) const {
    const Tensor memory = encode(source);
    const Tensor states = decode(slice(target, 1, 0, -1));
    const Tensor weights = attention_weights(states, memory, source);
    const Tensor next_tokens = slice(target, 1, 1);
    return cross_entropy(logits(states, memory, weights), next_tokens, {.ignore_index = padding});
  }
};

struct Batch {
  Tensor source;  // [batch, source time]: the letters, and <end>
  Tensor target;  // [batch, target time]: <start>, the letters backwards, and <end>
};

// Random words of 3 to 10 letters, and each of them backwards.
Batch random_batch(Generator& generator) {
  constexpr int batch_size = 64;
  std::vector<std::vector<int64_t>> sources;
  std::vector<std::vector<int64_t>> targets;
  for (int row = 0; row < batch_size; ++row) {
    const auto length = static_cast<int64_t>(3 + generator() % 8);
    std::vector<int64_t> word = randint(first_letter, vocab, {length}, generator).to_vector<int64_t>();
    std::vector<int64_t> answer{start};
    answer.insert(answer.end(), word.rbegin(), word.rend());
    word.push_back(end);
    answer.push_back(end);
    sources.push_back(word);
    targets.push_back(answer);
  }
  return {optim::pad_sequences(sources, padding).ids, optim::pad_sequences(targets, padding).ids};
}

// An attention weight as a character.
char shade(float weight) {
  if (weight > 0.5) return '#';
  if (weight > 0.1) return '+';
  return '.';
}

// Greedy decoding: take the likeliest token, and read it back in. Prints a row of weights for each letter written.
std::string spell_backwards(const Seq2Seq& model, const std::string& word) {
  std::vector<int64_t> letters;
  std::vector<int64_t> prefix{start};
  for (char letter : word) letters.push_back(first_letter + letter - 'a');
  letters.push_back(end);
  const Tensor source = unsqueeze(tensor(letters), 0);
  const Tensor memory = model.encode(source);

  std::string answer;
  fmt::print("  {}\n", word);
  while (answer.size() < 2 * word.size()) {
    const Tensor state = slice(model.decode(unsqueeze(tensor(prefix), 0)), 1, -1);  // the last: [1, 1, hidden]
    const Tensor weights = Seq2Seq::attention_weights(state, memory, source);
    prefix.push_back(argmax(model.logits(state, memory, weights), -1).item<int64_t>());
    if (prefix.back() < first_letter) break;
    answer += static_cast<char>('a' + prefix.back() - first_letter);
    std::string row;
    for (float weight : weights.to_vector<float>()) row += shade(weight);
    fmt::print("{} {}\n", answer.back(), row);
  }
  return answer;
}

int main() {
  ParameterStore params({.seed = 1});
  const Seq2Seq model(params.root(), /*embedding=*/32, /*hidden=*/64, /*layers=*/1);
  constexpr int steps = 1000;
  optim::Adam adam(params, {.lr = 5e-3, .max_grad_norm = 1, .schedule = optim::linear_decay(steps)});

  Generator generator(1);
  for (int step = 1; step <= steps; ++step) {
    const Batch batch = random_batch(generator);
    Tape tape;
    const Tensor loss = model.loss(batch.source, batch.target);
    adam.step(tape.backward(loss));
    if (step % 100 == 0) fmt::print("step {:4}  loss {:.4f}\n", step, loss.item<float>());
  }
  fmt::print("attention -> {}\n", spell_backwards(model, "attention"));
  return 0;
}
