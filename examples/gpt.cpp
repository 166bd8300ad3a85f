// gpt FILE [STEPS]: a GPT (Radford et al. 2019) learns the bytes of a text, and then writes some more. The sizes are
// those that nanoGPT gives for tiny Shakespeare on a CPU.
#include <reel/core/file.h>
#include <reel/reel.h>

#include <algorithm>

using namespace reel;

constexpr int64_t width = 128;
constexpr int64_t heads = 4;
constexpr int64_t layers = 4;
constexpr int64_t context = 64;  // the most bytes that the model reads at once
constexpr int64_t batch = 12;

struct GPT {
  nn::Embedding embed;
  nn::LearnedPositions positions;
  nn::TransformerEncoder body;

  GPT(const Scope& scope, int64_t vocab)
      : embed(scope / "embed", vocab, width, {init::normal(0, 0.02)}),
        positions(scope / "positions", context, width),
        body(scope / "body", width, heads, layers,
             {.dropout = 0,
              .activation = nn::Activation::gelu,
              .norm_first = true,
              .bias = false,
              .init = init::normal(0, 0.02)}) {}

  // ids [batch, time] -> logits [batch, time, vocab]
  Tensor operator()(const Tensor& ids, nn::TransformerCache* cache = nullptr) const {
    const int64_t first_position = cache ? cache->length() : 0;
    const Tensor inputs = positions(embed(ids), first_position);
    const Tensor states = body(inputs, {.causal = true}, cache);  // [batch, time, width]
    return linear(states, embed.weight);                          // the output layer shares the embedding's weight
  }

  // The loss of predicting each next byte, in the windows of the text `ids` [length] that begin at `starts` [batch].
  Tensor loss(const Tensor& ids, const Tensor& starts) const {
    const Tensor places = flatten(unsqueeze(starts, 1) + arange(context));
    const auto at = [&](const Tensor& where) { return reshape(index_select(ids, 0, where), {-1, context}); };
    return cross_entropy((*this)(at(places)), at(places + 1));
  }
};

// Samples `count` more bytes after `ids`. When the cache is full, it starts again from the last half of the context.
Tensor continued(const GPT& model, Tensor ids, int64_t count, Generator& generator) {
  constexpr double temperature = 0.8;
  nn::TransformerCache cache;
  for (; count > 0; --count) {
    if (cache.length() == context) cache = {};
    const Tensor unread = slice(ids, 0, cache.length() == 0 ? -context / 2 : -1);
    const Tensor logits = select(select(model(unsqueeze(unread, 0), &cache), 0, 0), 0, -1);  // the last position's
    ids = cat({ids, multinomial(softmax(logits / temperature, 0), 1, generator)});
  }
  return ids;
}

// The mean loss over the whole of `ids`, window after window.
double mean_loss(const GPT& model, const Tensor& ids) {
  const Tensor starts = arange(0, ids.numel() - context, context);
  double total = 0;
  for (const Tensor& some : chunk(starts, starts.numel() / batch + 1)) {
    total += (model.loss(ids, some) * some.numel()).item<double>();
  }
  return total / static_cast<double>(starts.numel());
}

int main(int argc, char** argv) try {
  if (argc < 2) throw Error("usage: gpt FILE [STEPS]");
  const int64_t steps = argc > 2 ? std::stoi(argv[2]) : 2000;
  const std::string text = read_file(argv[1]);
  constexpr size_t fewest_bytes = 20 * context;  // so that the dev text has 2 windows' worth
  if (text.size() < fewest_bytes) throw Error("{} has under {} bytes", argv[1], fewest_bytes);

  // Number the bytes as they first appear, and hold out the last tenth of the text.
  std::string alphabet;
  std::vector<int64_t> all;
  for (char c : text) {
    if (alphabet.find(c) == std::string::npos) alphabet += c;
    all.push_back(static_cast<int64_t>(alphabet.find(c)));
  }
  const int64_t cut = std::ssize(all) * 9 / 10;
  const Tensor train = slice(tensor(all), 0, 0, cut);
  const Tensor dev = slice(tensor(all), 0, cut);

  ParameterStore params({.seed = 1});
  const GPT model(params.root(), std::ssize(alphabet));
  const optim::Group norms{.where = [](const Parameter& p) { return p.value.dim() == 1; }, .weight_decay = 0};
  optim::AdamW adam(params, {.lr = 1e-3,
                             .beta2 = 0.99,
                             .weight_decay = 0.1,
                             .max_grad_norm = 1,
                             .schedule = optim::warmup(steps / 20 + 1, optim::cosine_decay(steps, 0.1)),
                             .groups = {norms}});
  Generator generator(1);
  for (int64_t step = 1; step <= steps; ++step) {
    Tape tape;
    const Tensor loss = model.loss(train, randint(0, cut - context, {batch}, generator));
    adam.step(tape.backward(loss));
    if (step % 250 == 0) fmt::print("step {}  loss {:.3f}\n", step, loss.item<double>());
  }

  fmt::print("dev loss {:.3f}\n\n", mean_loss(model, dev));
  const Tensor sample = continued(model, slice(train, 0, 0, 1), /*count=*/300, generator);
  for (int64_t id : sample.to_vector<int64_t>()) fmt::print("{}", alphabet[id]);
  fmt::print("\n");
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
