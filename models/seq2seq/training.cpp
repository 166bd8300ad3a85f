#include <reel/models/seq2seq/internal/config.h>
#include <reel/models/seq2seq/internal/folder.h>
#include <reel/models/seq2seq/internal/run_files.h>
#include <reel/models/seq2seq/names.h>
#include <reel/models/seq2seq/training.h>
#include <reel/models/text/internal/subwords.h>
#include <reel/models/text/internal/unicode.h>
#include <reel/models/text/metrics.h>
#include <reel/reel.h>

#include <cmath>
#include <filesystem>
#include <sstream>

namespace reel::seq2seq {
namespace {

namespace fs = std::filesystem;
using Parts = Translator::Parts;

struct Metric {
  double (*of)(const std::vector<text::Segment>&);
  bool maximize;
};

const std::map<std::string, Metric>& metrics() {
  static const std::map<std::string, Metric> all{
      {"loss", {nullptr, false}},
      {"bleu", {[](auto& segments) { return text::bleu(segments).score; }, true}},
      {"chrf", {text::chrf, true}},
      {"wer", {text::wer, false}},
      {"per", {text::per, false}}};
  return all;
}

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

bool is_transformer(const TrainOptions& o) { return holds_alternative<TransformerConfig>(o.model); }

Parts new_parts(const Subset& pairs, const TrainOptions& o) {
  const text::Lines sources = pairs.side(&text::Pair::source), targets = pairs.side(&text::Pair::target);
  const text::TokenRules from{o.source_tokens ? *o.source_tokens : text::suitable_tokens(sources), o.lowercase,
                              o.decompose};
  const text::TokenRules to{o.target_tokens ? *o.target_tokens : text::suitable_tokens(targets)};
  Parts parts{.config = o.model, .source = {}, .target = {}, .reverse_source = o.reverse_source};
  auto* transformer = get_if<TransformerConfig>(&parts.config);
  if (transformer)
    transformer->shared_table &= from.kind == text::Tokens::subword && to.kind == from.kind && !o.decompose;
  if (transformer && transformer->shared_table) {
    const auto line = [&](int64_t i) {
      return i < pairs.size() ? from.normalize(sources.line(i)) : targets.line(i - pairs.size());
    };
    parts.target = text::train_tokenizer(to, {2 * pairs.size(), line}, o.vocab);
    parts.source = text::with_rules(*parts.target, from);
  } else {
    parts.source = text::train_tokenizer(from, sources, o.vocab);
    parts.target = text::train_tokenizer(to, targets, o.vocab);
  }
  return parts;
}

void report_on(const Examples& examples, const Subset& pairs, const char* name, const TrainOptions& options) {
  if (examples.size() == 0 && pairs.size() > 0)
    throw Error("every {} pair has more than {} tokens on a side", name, max_tokens);
  if (examples.size() < pairs.size()) {
    options.on_notice(fmt::format(
        "dropped {} of the {} pairs, for more than {} tokens on a side; the first starts '{}'",
        pairs.size() - examples.size(), name, max_tokens, text::head(pairs[examples.first_dropped].source, 40)));
  }
  if (100 * examples.unknown_tokens > examples.tokens) {
    options.on_notice(fmt::format("{}% of the {} tokens are outside the model's vocabulary",
                                  100 * examples.unknown_tokens / examples.tokens, name));
  }
}

std::string describe(const text::Tokenizer& tokenizer) {
  return fmt::format("{} {} tokens", tokenizer.size(), name_of(token_names(), tokenizer.rules().kind));
}

/// What a resumed run must share with its start.
std::map<std::string, std::string> settings_of(const TrainOptions& o, const Examples& train, const Examples& dev) {
  const auto fingerprint = [](const Examples& e) {
    return fmt::format("{} with checksum {:08x}", e.size(), e.checksum);
  };
  const auto kind = [](std::optional<text::Tokens> tokens) {
    return tokens ? name_of(token_names(), *tokens) : "auto";
  };
  std::map<std::string, std::string> settings = settings_of(o.model);
  settings.insert({{"src_tokens", kind(o.source_tokens)},
                   {"tgt_tokens", kind(o.target_tokens)},
                   {"vocab", fmt::format("{}", o.vocab)},
                   {"lowercase", fmt::format("{}", o.lowercase)},
                   {"decompose", fmt::format("{}", o.decompose)},
                   {"reverse_source", fmt::format("{}", o.reverse_source)},
                   {"prefix", o.prefix.value_or("")},
                   {"batch", fmt::format("{}", o.batch.rows)},
                   {"batch_tokens", fmt::format("{}", o.batch.tokens)},
                   {"lr", fmt::format("{}", *o.lr)},
                   {"label_smoothing", fmt::format("{}", o.label_smoothing)},
                   {"training pairs", fingerprint(train)},
                   {"dev pairs", fingerprint(dev)}});
  return settings;
}

/// The greedy output for each source. The ranks take the lines in turn.
std::vector<std::string> outputs_for(const std::vector<std::string>& sources, const Translator& translator) {
  const size_t ranks = optim::num_ranks();
  std::vector<std::string> own, outputs(sources.size());
  for (size_t i = optim::rank(); i < sources.size(); i += ranks) own.push_back(sources[i]);
  std::string joined;
  for (const Translation& t : translator.translate(own, {.search = {.beam = 1}, .batch = 128})) joined += t.text + '\n';
  for (size_t first = 0; const std::string& text : optim::all_gather(joined)) {
    std::istringstream lines(text);
    for (size_t i = first++; i < outputs.size(); i += ranks) std::getline(lines, outputs[i]);
  }
  return outputs;
}

optim::Figures validate(const Translator& translator, const Subset& pairs, const Examples& examples,
                        const TrainOptions& options) {
  std::vector<double> sums{0, 0};  // of the losses and the tokens
  const std::vector<Ids> groups = examples.groups(options.batch, nullptr);
  for (size_t i = optim::rank(); i < groups.size(); i += optim::num_ranks()) {
    const Batch batch = examples.batch(groups[i]);
    sums[0] += translator.loss(batch.source, batch.target).item<double>() * batch.tokens;
    sums[1] += batch.tokens;
  }
  sums = optim::all_sum(tensor(sums)).to_vector<double>();
  optim::Figures figures{{"loss", sums[0] / sums[1]}, {"perplexity", std::exp(sums[0] / sums[1])}};
  const auto metric = metrics().at(options.metric).of;
  if (!metric) return figures;
  std::vector<std::string> sources, references;
  for (int64_t i = 0; i < pairs.size(); ++i) sources.push_back(pairs[i].source), references.push_back(pairs[i].target);
  figures[options.metric] = metric(text::segments(outputs_for(sources, translator), references, sources));
  return figures;
}

void check(const TrainOptions& o) {
  if (!metrics().contains(o.metric)) throw Error("the metric must be loss, bleu, chrf, wer or per, not '{}'", o.metric);
  const double dropout = std::visit([](const auto& c) { return c.dropout; }, o.model);
  for (double share : {*o.lr, dropout, o.label_smoothing}) {
    if (!(share >= 0 && share <= 1)) throw Error("lr, dropout and label smoothing must be from 0 to 1, not {}", share);
  }
  if (o.prefix && !text::is_utf8(*o.prefix)) throw Error("the prefix is not UTF-8");
  const Config least = with_vocabularies(o.model, text::first_text_id, text::first_text_id);
  check_size(least);
  make_model(ParameterStore({.initialize = false}).root(), least);  // which checks the rest
}

/// Settles the defaults that follow from other options.
void fill_in(TrainOptions& o) {
  if (o.batch.rows == 0 && o.batch.tokens == 0) o.batch.rows = 64;
  if (o.dropout) std::visit([&](auto& c) { c.dropout = *o.dropout; }, o.model);
  if (auto* tuned = get_if<TransformerConfig>(&o.model); tuned && o.dropout && !o.init_from.empty()) {
    tuned->inner_dropout = std::min(tuned->inner_dropout, *o.dropout);
  }
  if (!o.lr) o.lr = o.init_from.empty() ? (is_transformer(o) ? 2e-3 : 3e-3) : (is_transformer(o) ? 3e-4 : 1e-3);
}

/// Gives a resumed run its length, unless it has a new one, and says what has changed.
void take_over(const optim::SavedRun& saved, optim::FitOptions& fit, const TrainOptions& o) {
  o.on_notice(fmt::format("resuming from step {}", saved.step));
  if (fit.epochs == 0 && fit.steps == 0) fit.epochs = saved.epochs, fit.steps = saved.steps;
  if (fit.epochs != saved.epochs || fit.steps != saved.steps)
    o.on_notice("the run's length has changed, and its learning rate with it");
  if (saved.ranks != optim::num_ranks()) {
    o.on_notice(fmt::format("the number of ranks was {}; with another, dropout draws other masks", saved.ranks));
  }
  if (saved.threads != num_threads() || saved.precision != precision()) {
    o.on_notice(fmt::format("the run had --threads {} --precision {}; with others, it will differ by rounding",
                            saved.threads, saved.precision == Precision::bf16 ? "bf16" : "f32"));
  }
}

/// Fills in the length of the run and the steps between validations, and returns the number of steps.
int64_t plan(optim::FitOptions& fit, int64_t batches) {
  const int64_t per_epoch = divide_up(batches, std::max<int64_t>(fit.accumulate, 1));
  if (fit.epochs == 0 && fit.steps == 0) fit.epochs = std::clamp<int64_t>(divide_up(1500, per_epoch), 10, 100);
  if (fit.validate_every == 0 && per_epoch > 5000) fit.validate_every = 5000;
  return std::min(fit.steps > 0 ? fit.steps : INT64_MAX, fit.epochs > 0 ? fit.epochs * per_epoch : INT64_MAX);
}

}  // namespace

Trainer::Trainer(const TrainOptions& options) : options_(options) {
  TrainOptions& o = options_;
  if (!o.on_notice || optim::rank() != 0) o.on_notice = [](const std::string&) {};
  if (std::error_code absent; fs::equivalent(o.init_from, o.folder, absent)) {
    throw Error("fine-tuning needs a folder other than {}, which it starts from", o.folder);
  }
  const bool resumes = o.resume && !o.folder.empty() && has_file(o.folder, optim::RunFolder::checkpoint_file) &&
                       has_file(o.folder, config_file);
  const auto take_base = [&] {
    base_ = resumes ? Translator::load(o.folder, Translator::Weights::last) : Translator::load(o.init_from);
  };
  if (!o.init_from.empty())
    take_base(), o.model = base_->parts().config, o.prefix = o.prefix.value_or(base_->parts().prefix);
  fill_in(o);
  check(o);
  if (!o.folder.empty()) folder_.emplace(o.folder);
  if (folder_ && optim::rank() == 0) check_free(*folder_, o);
  if (resumes && !base_) take_base();
}

Trained Trainer::train(const text::Corpus& pairs, const text::Corpus& dev) const {
  const TrainOptions& o = options_;
  if (pairs.size() == 0) throw Error("there are no pairs to train on");
  const bool writes = folder_ && optim::rank() == 0;
  if (writes) check_free(*folder_, o);
  const bool resumes = folder_ && o.resume && folder_->has_checkpoint();
  const Split split = dev.size() > 0 ? Split{all_of(pairs), all_of(dev)} : split_by_source(pairs, o.dev_size);
  const bool saves_dev = writes && dev.size() == 0 && split.dev.size() > 0;
  if (writes && !resumes) check_dev_files(o, saves_dev);
  if (dev.size() == 0) {
    o.on_notice(split.dev.size() == 0
                    ? "there is no dev set, so no patience or metric applies, and the last weights are kept"
                    : fmt::format("split off {} pairs as the dev set", split.dev.size()));
  }

  if (pairs.size() > 500'000) o.on_notice(fmt::format("cutting {} pairs into tokens", pairs.size()));
  Parts parts = base_ ? base_->parts() : new_parts(split.train, o);
  if (!o.init_from.empty()) parts.config = o.model;
  parts.config = with_vocabularies(parts.config, parts.source->size(), parts.target->size());
  parts.prefix = o.prefix.value_or("");
  check_size(parts.config);
  const Examples examples(split.train, parts), dev_examples(split.dev, parts);
  report_on(examples, split.train, "training", o);
  report_on(dev_examples, split.dev, "dev", o);
  parts.length_ratio = std::max(parts.length_ratio, examples.length_ratio());

  Translator translator(parts, o.fit.seed);
  int64_t weights = 0;
  for (const Parameter& parameter : translator.params().parameters()) {
    if (base_ && !resumes) parameter.value.assign(base_->params()[parameter.name]);
    weights += parameter.value.numel();
  }
  o.on_notice(fmt::format("{} pairs, from {} to {}, {} weights", examples.size(), describe(*parts.source),
                          describe(*parts.target), weights));

  if (optim::num_ranks() > 1) {
    o.on_notice(
        fmt::format("{} ranks share each batch; the first has --threads {}", optim::num_ranks(), num_threads()));
  }

  optim::FitOptions fit = o.fit;
  if (resumes) take_over(folder_->saved_run(), fit, o);
  const int64_t steps = plan(fit, std::ssize(examples.groups(o.batch, nullptr)));
  optim::Adam adam(translator.params(),
                   {.lr = *o.lr,
                    .beta2 = 0.98,
                    .max_grad_norm = 1,
                    .schedule = optim::warmup(std::min<int64_t>(is_transformer(o) ? 1000 : 200, divide_up(steps, 10)),
                                              optim::linear_decay(steps))});
  optim::Task<Ids> task{.batches = [&](Generator& generator) { return examples.groups(o.batch, &generator); },
                        .loss = [&](const Ids& group) -> optim::Loss {
                          const Batch batch = examples.batch(group);
                          return {translator.loss(batch.source, batch.target, o.label_smoothing), batch.tokens};
                        },
                        .metric = o.metric,
                        .maximize = metrics().at(o.metric).maximize,
                        .settings = settings_of(o, examples, dev_examples),
                        .split = optim::deal};
  if (split.dev.size() > 0) task.validate = [&] { return validate(translator, split.dev, dev_examples, o); };
  task.save = [&] {
    if (writes) translator.save(o.folder);
    if (saves_dev) save_dev(o.folder, split.dev);
  };
  if (writes && !resumes) clear(*folder_, saves_dev);
  optim::FitReport report = optim::fit(translator.params(), adam, task, fit, folder_ ? &*folder_ : nullptr);
  return {std::move(translator), std::move(report)};
}

}  // namespace reel::seq2seq
