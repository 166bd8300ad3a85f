// albert FILE [STEPS]: pretrains a tiny ALBERT (Lan et al. 2020) on the lines of a text. It learns to fill in masked
// words, and to tell whether two neighbouring lines have been swapped.
#include <reel/models/bert/inputs.h>
#include <reel/models/text/lines.h>
#include <reel/reel.h>

using namespace reel;
using Lines = std::vector<std::string>;

constexpr int64_t vocab = 1000;
constexpr int64_t max_tokens = 48;  // in a pair of lines
constexpr int64_t batch_size = 32;
constexpr int64_t batches_per_epoch = 500;
constexpr int64_t dev_size = 1000;
constexpr size_t fewest_lines = 40;

// Random pairs of neighbouring lines, with some words masked. About half of the pairs are swapped.
struct Examples {
  bert::Masked masked;
  Tensor swapped;  // [count], 0 or 1

  Examples(const Lines& lines, int64_t count, const text::Tokenizer& tokenizer, Generator generator)
      : swapped(randint(0, 2, {count}, generator)) {
    std::vector<bert::Input> pairs;
    for (int64_t swap : swapped.to_vector<int64_t>()) {
      const size_t first = generator() % (lines.size() - 1);
      pairs.push_back({lines[first + swap], lines[first + 1 - swap]});
    }
    masked = bert::mask_words(bert::make_batch(tokenizer, pairs, max_tokens, {.truncate = true}), tokenizer, generator);
  }
};

int main(int argc, char** argv) try {
  if (argc < 2) throw Error("usage: albert FILE [STEPS]");
  const int64_t steps = argc > 2 ? std::stoi(argv[2]) : 3000;

  // Hold out the last tenth of the lines, and train a tokenizer on the rest.
  Lines train = text::read_lines(argv[1]);
  std::erase(train, "");
  if (train.size() < fewest_lines) throw Error("{} has under {} lines of text", argv[1], fewest_lines);
  const Lines held_out(train.end() - std::ssize(train) / 10, train.end());
  train.resize(train.size() - held_out.size());
  const auto tokenizer = text::train_tokenizer({.lowercase = true}, train, vocab);

  ParameterStore params({.seed = 1});
  const bert::Model model(params.root(), {.vocab = tokenizer->size(),
                                          .hidden = 96,
                                          .layers = 3,
                                          .heads = 4,
                                          .embedding = 48,
                                          .shared = true,
                                          .max_positions = max_tokens,
                                          .dropout = 0,
                                          .attention_dropout = 0,
                                          .masked_words = true,
                                          .sentence_order = true,
                                          .classifier_dropout = 0});
  // A batch is only a seed, from which the loss draws its examples.
  const auto loss = [&](uint64_t seed) {
    const auto [masked, swapped] = Examples(train, batch_size, *tokenizer, Generator(seed));
    const Tensor states = model(masked.batch);
    return optim::Loss{model.word_loss(states, masked.targets) + cross_entropy(model.order_logits(states), swapped)};
  };
  const Examples dev(held_out, dev_size, *tokenizer, Generator(0));
  const auto validate = [&] {
    const Tensor states = model(dev.masked.batch);
    const Tensor right = argmax(model.order_logits(states), 1) == dev.swapped;
    return optim::Figures{{"loss", model.word_loss(states, dev.masked.targets).item<double>()},
                          {"order", 100 * mean(cast(right, DType::f32)).item<double>()}};
  };
  const auto report = [](const optim::Validation& v) {
    fmt::print("step {}  dev loss on masked words {:.2f}  order {:.1f}% right\n", v.progress.step, v.figures.at("loss"),
               v.figures.at("order"));
  };
  const auto seeds = [](Generator& generator) {
    std::vector<uint64_t> all(batches_per_epoch);
    for (uint64_t& seed : all) seed = generator();
    return all;
  };

  optim::AdamW adam(params, {.lr = 2e-3,
                             .beta2 = 0.98,
                             .max_grad_norm = 1,
                             .schedule = optim::warmup(steps / 10 + 1, optim::linear_decay(steps))});
  optim::fit(params, adam, optim::Task<uint64_t>{.batches = seeds, .loss = loss, .validate = validate},
             {.steps = steps, .on_validation = report});
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
