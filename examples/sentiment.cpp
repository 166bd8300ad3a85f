// sentiment MODEL_FOLDER TRAIN DEV [STEPS]: fine-tunes a pretrained BERT or ALBERT to label sentences. The tables have
// the columns "sentence" and "label", as SST-2's have.
#include <reel/models/bert/pretrained.h>
#include <reel/models/text/corpus.h>
#include <reel/reel.h>

using namespace reel;
using Rows = std::vector<int64_t>;

constexpr int64_t batch_size = 32;
constexpr int64_t max_tokens = 128;  // in a sentence

struct Labelled {
  std::vector<std::string> sentences;
  Rows labels;

  /// `classes` numbers the labels as they come.
  Labelled(const std::string& path, std::map<std::string, int64_t>& classes) {
    const text::Corpus table = text::read_table(path, {.columns = {"sentence", "label"}});
    for (int64_t i = 0; i < table.size(); ++i) {
      sentences.push_back(table[i].source);
      labels.push_back(classes.emplace(table[i].target, classes.size()).first->second);
    }
  }

  /// Padding costs next to nothing, so lengths may mix.
  std::vector<Rows> batches(Generator* generator) const {
    return optim::batches_by_length(Rows(labels.size(), 1), {.rows = batch_size}, generator);
  }
};

int main(int argc, char** argv) try {
  if (argc < 4) throw Error("usage: sentiment MODEL_FOLDER TRAIN DEV [STEPS]");
  const int64_t steps = argc > 4 ? std::stoi(argv[4]) : 2100;
  std::map<std::string, int64_t> classes;
  const Labelled train(argv[2], classes);
  const Labelled dev(argv[3], classes);

  bert::Pretrained pretrained(argv[1]);
  pretrained.config.classes = std::ssize(classes);
  ParameterStore params({.seed = 1});
  const bert::Model model(params.root(), pretrained.config);
  pretrained.load(params);
  params.freeze("words");  // the word embeddings are half of a small model's weights, and a batch uses few of them

  const auto logits_and_labels = [&](const Labelled& data, const Rows& rows) {
    std::vector<bert::Input> inputs;
    Rows labels;
    for (int64_t row : rows) {
      inputs.push_back({data.sentences[row]});
      labels.push_back(data.labels[row]);
    }
    const Tensor states = model(bert::make_batch(*pretrained.tokenizer, inputs, max_tokens, {.truncate = true}));
    return std::pair(model.class_logits(states), tensor(labels));
  };
  const auto loss = [&](const Rows& rows) {
    const auto [logits, labels] = logits_and_labels(train, rows);
    return optim::Loss{cross_entropy(logits, labels)};
  };
  const auto validate = [&] {
    double right = 0;
    for (const Rows& rows : dev.batches(nullptr)) {
      const auto [logits, labels] = logits_and_labels(dev, rows);
      right += sum(argmax(logits, 1) == labels).item<double>();
    }
    return optim::Figures{{"accuracy", 100 * right / static_cast<double>(dev.labels.size())}};
  };
  const auto report = [](const optim::Validation& v) {
    fmt::print("step {}  loss {:.3f}  dev accuracy {:.1f}%\n", v.progress.step, v.progress.loss,
               v.figures.at("accuracy"));
  };

  optim::AdamW adam(
      params, {.lr = 8e-5, .max_grad_norm = 1, .schedule = optim::warmup(steps / 10 + 1, optim::linear_decay(steps))});
  const auto batches = [&](Generator& generator) { return train.batches(&generator); };
  const optim::Task<Rows> task{
      .batches = batches, .loss = loss, .validate = validate, .metric = "accuracy", .maximize = true};
  optim::fit(params, adam, task, {.steps = steps, .validate_every = 250, .on_validation = report});
  save(params, "sentiment.safetensors");
  for (const auto& [label, number] : classes) fmt::print("in sentiment.safetensors, class {} is {}\n", number, label);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
