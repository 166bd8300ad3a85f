#include <reel/models/seq2seq/training.h>
#include <reel/reel.h>

#include <algorithm>
#include <cmath>

namespace reel::seq2seq {
namespace {

using Ids = std::vector<int64_t>;

template <class Callback, class Value>
void notify(const Callback& callback, const Value& value) {
  if (callback) callback(value);
}

std::shared_ptr<const text::Tokenizer> tokenizer_for(const std::vector<text::Pair>& pairs,
                                                     std::string text::Pair::*side, text::Tokens kind, int64_t vocab) {
  std::vector<std::string> lines(pairs.size());
  std::ranges::transform(pairs, lines.begin(), side);
  return text::train_tokenizer(kind, lines, vocab);
}

struct Batch {
  optim::Sequences source, target;
  int64_t tokens = 0;  ///< to predict
};

/// Pairs as ids: each source with an end, and each target with a start and an end.
class Examples {
 public:
  Examples(const char* name, const std::vector<text::Pair>& pairs, const Translator::Parts& parts,
           const TrainOptions& options) {
    for (const text::Pair& pair : pairs) {
      Ids source = parts.source->encode(pair.source), target = parts.target->encode(pair.target);
      if (std::max(std::ssize(source), std::ssize(target)) > max_tokens) continue;
      source.push_back(text::end_id);
      target.insert(target.begin(), text::start_id);
      target.push_back(text::end_id);
      sources_.push_back(std::move(source));
      targets_.push_back(std::move(target));
    }
    if (sources_.size() == pairs.size()) return;
    if (sources_.empty()) throw Error("every {} pair has more than {} tokens on a side", name, max_tokens);
    notify(options.on_notice, fmt::format("dropped {} of the {} pairs, for more than {} tokens on a side",
                                          pairs.size() - sources_.size(), name, max_tokens));
  }

  int64_t size() const { return std::ssize(sources_); }

  /// By the length of the target, then roughly by that of the source, so that batches differ from epoch to epoch.
  std::vector<Ids> groups(int64_t batch_size, Generator* generator) const {
    Ids keys(sources_.size());
    for (size_t i = 0; i < keys.size(); ++i)
      keys[i] = std::ssize(targets_[i]) * max_tokens + std::ssize(sources_[i]) / 4;
    return optim::batches_by_length(keys, batch_size, generator);
  }

  Batch batch(const Ids& group) const {
    std::vector<Ids> sources, targets;
    int64_t tokens = 0;
    for (int64_t i : group) {
      sources.push_back(sources_[i]);
      targets.push_back(targets_[i]);
      tokens += std::ssize(targets_[i]) - 1;
    }
    return {optim::pad_sequences(sources), optim::pad_sequences(targets), tokens};
  }

  /// Enough for 999 pairs in 1,000, and at least 2.
  double length_ratio() const {
    std::vector<double> ratios(sources_.size());
    for (size_t i = 0; i < ratios.size(); ++i) {
      ratios[i] = static_cast<double>(std::ssize(targets_[i]) - 10) / static_cast<double>(sources_[i].size());
    }
    std::ranges::sort(ratios, std::greater());
    return std::max(2.0, std::ceil(ratios[ratios.size() / 1000]));
  }

 private:
  std::vector<Ids> sources_, targets_;
};

/// A mean per token.
struct MeanLoss {
  double total = 0, tokens = 0;

  double add(const Tensor& loss, const Batch& batch) {
    total += loss.item<double>() * static_cast<double>(batch.tokens);
    tokens += static_cast<double>(batch.tokens);
    return total / tokens;
  }
};

std::optional<double> validate(const Model& model, const Examples& dev, int64_t batch_size) {
  const NoGrad no_grad;
  const Evaluation evaluation;
  MeanLoss mean;
  std::optional<double> loss;
  for (const Ids& group : dev.groups(batch_size, nullptr)) {
    const Batch batch = dev.batch(group);
    loss = mean.add(model.loss(batch.source, batch.target), batch);
  }
  return loss;
}

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

Progress plan(const TrainOptions& options, int64_t pairs) {
  const int64_t per_epoch = divide_up(pairs, options.batch);
  const int64_t epochs = options.epochs > 0 ? options.epochs : std::clamp<int64_t>(divide_up(1500, per_epoch), 10, 100);
  const int64_t steps = options.steps > 0 ? options.steps : epochs * per_epoch;
  return {.epochs = divide_up(steps, per_epoch), .steps = steps};
}

void run_epoch(const Model& model, const Examples& examples, optim::Optimizer& optimizer, Generator& generator,
               const TrainOptions& options, Progress& progress) {
  const Training training(generator);
  const int64_t skipped_before = optimizer.skipped_steps(), first_step = progress.step;
  MeanLoss mean;
  for (const Ids& group : examples.groups(options.batch, &generator)) {
    if (progress.step == progress.steps) break;
    const Batch batch = examples.batch(group);
    Tape tape;
    const Tensor loss = model.loss(batch.source, batch.target, options.label_smoothing);
    if (!optimizer.step(tape.backward(loss)).skipped) progress.loss = mean.add(loss, batch);
    ++progress.step;
    progress.tokens += batch.tokens;
    notify(options.on_step, progress);
  }
  const int64_t skipped = optimizer.skipped_steps() - skipped_before;
  if (skipped == progress.step - first_step) throw Error("training has diverged; try a lower learning rate");
  if (skipped > 0) notify(options.on_notice, fmt::format("skipped {} steps whose gradient was not finite", skipped));
}

}  // namespace

Translator train(const std::vector<text::Pair>& pairs, const std::vector<text::Pair>& dev,
                 const TrainOptions& options) {
  if (options.batch < 1 || options.epochs < 0 || options.steps < 0 || (options.epochs > 0 && options.steps > 0)) {
    throw Error("train: needs a positive batch, and epochs or steps but not both; got {}, {} and {}", options.batch,
                options.epochs, options.steps);
  }
  Translator::Parts parts{options.model,
                          tokenizer_for(pairs, &text::Pair::source, options.source_tokens, options.vocab),
                          tokenizer_for(pairs, &text::Pair::target, options.target_tokens, options.vocab)};
  const Examples examples("training", pairs, parts, options), dev_examples("dev", dev, parts, options);
  parts.length_ratio = examples.length_ratio();
  Translator translator(parts, options.seed);
  const std::vector<Parameter> parameters = translator.params().parameters();

  int64_t weights = 0;
  for (const Parameter& parameter : parameters) weights += parameter.value.numel();
  notify(options.on_notice, fmt::format("{} pairs, vocabularies of {} and {}, {} weights", examples.size(),
                                        parts.source->size(), parts.target->size(), weights));

  Progress progress = plan(options, examples.size());
  const int64_t warmup = std::min<int64_t>(200, divide_up(progress.steps, 10));
  optim::Adam adam(translator.params(), {.lr = options.lr,
                                         .beta2 = 0.98,
                                         .max_grad_norm = 1,
                                         .schedule = optim::warmup(warmup, optim::linear_decay(progress.steps))});
  Generator generator(options.seed);
  std::optional<double> best_loss;
  std::vector<Tensor> best_weights(parameters.size());
  for (progress.epoch = 1; progress.epoch <= progress.epochs; ++progress.epoch) {
    run_epoch(translator.model(), examples, adam, generator, options, progress);
    const std::optional<double> dev_loss = validate(translator.model(), dev_examples, options.batch);
    const bool best = !best_loss || dev_loss <= best_loss;
    if (best) {
      best_loss = dev_loss;
      std::ranges::transform(parameters, best_weights.begin(),
                             [](const Parameter& p) { return clone(detach(p.value)); });
    }
    notify(options.on_epoch, EpochReport{progress, dev_loss, best, translator});
  }
  for (size_t i = 0; i < parameters.size(); ++i) parameters[i].value.assign(best_weights[i]);
  return translator;
}

}  // namespace reel::seq2seq
