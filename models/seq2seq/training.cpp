#include <reel/models/seq2seq/internal/config.h>
#include <reel/models/seq2seq/internal/corpus_checks.h>
#include <reel/models/seq2seq/internal/folder.h>
#include <reel/models/seq2seq/internal/run_files.h>
#include <reel/models/seq2seq/internal/run_settings.h>
#include <reel/models/seq2seq/internal/sentence_task.h>
#include <reel/models/seq2seq/internal/validation.h>
#include <reel/models/seq2seq/names.h>
#include <reel/models/seq2seq/training.h>
#include <reel/models/text/internal/subwords.h>
#include <reel/models/text/internal/unicode.h>
#include <reel/reel.h>

#include <cmath>
#include <filesystem>

namespace reel::seq2seq {
namespace {

using Parts = Translator::Parts;

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

bool is_transformer(const TrainOptions& o) { return holds_alternative<TransformerConfig>(o.model); }

std::optional<optim::SavedRun> saved_run(const std::optional<optim::RunFolder>& folder, const TrainOptions& o) {
  return folder && o.resume && folder->has_checkpoint() ? std::optional(folder->saved_run()) : std::nullopt;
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

void check(const TrainOptions& o) {
  is_maximized(o.metric);  // which throws at an unknown one
  const double dropout = std::visit([](const auto& c) { return c.dropout; }, o.model);
  for (double share : {*o.lr, dropout, o.label_smoothing}) {
    if (!(share >= 0 && share <= 1)) throw Error("lr, dropout and label smoothing must be from 0 to 1, not {}", share);
  }
  if (o.prefix && !text::is_utf8(*o.prefix)) throw Error("the prefix is not UTF-8");
  const Config least = with_vocabularies(o.model, text::first_text_id, text::first_text_id);
  check_size(least);
  make_model(ParameterStore({.initialize = false}).root(), least);  // which checks the rest
}

Split split_off_dev(const text::Corpus& pairs, const text::Corpus& dev, const TrainOptions& o) {
  constexpr size_t shown_bytes = 100;
  o.on_notice(fmt::format("the first pair is '{}' to '{}'", text::head(pairs[0].source, shown_bytes),
                          text::head(pairs[0].target, shown_bytes)));
  check_same_direction(pairs, dev);
  if (dev.size() > 0 && o.save_dev) throw Error("only a dev set that is split off is saved, and this one was given");
  if (dev.size() > 0) return {all_of(pairs), all_of(dev)};
  Split split = split_by_source(pairs, o.dev_size);
  if (split.dev.size() == 0 && o.save_dev) throw Error("there is no dev set to save; ask for one with --dev-size");
  o.on_notice(split.dev.size() == 0
                  ? "there is no dev set, so no patience or metric applies, and the last weights are kept"
                  : fmt::format("split off {} pairs as the dev set", split.dev.size()));
  return split;
}

/// Trains the tokenizers.
Parts new_parts(const Subset& pairs, const TrainOptions& o) {
  Parts parts{
      .config = o.model, .source = {}, .target = {}, .reverse_source = o.reverse_source, .fold_spaces = !o.keep_spaces};
  const text::Lines sources(pairs.size(), [&](int64_t i) { return with_own_spaces(pairs[i].source, parts); });
  const text::Lines targets = pairs.side(&text::Pair::target);
  text::TokenRules from{o.source_tokens ? *o.source_tokens : text::suitable_tokens(sources), o.lowercase};
  from.decompose = o.decompose ? *o.decompose : from.kind == text::Tokens::character && text::is_hangul(sources);
  const text::TokenRules to{o.target_tokens ? *o.target_tokens : text::suitable_tokens(targets)};

  auto* transformer = get_if<TransformerConfig>(&parts.config);
  if (transformer)
    transformer->shared_table &= from.kind == text::Tokens::subword && to.kind == from.kind && !from.decompose;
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

/// `base` is the model to fine-tune or to resume, if there is one.
Parts parts_for(const Subset& pairs, const std::optional<Translator>& base, const TrainOptions& o) {
  if (pairs.size() > 500'000) o.on_notice(fmt::format("cutting {} pairs into tokens", pairs.size()));
  Parts parts = base ? base->parts() : new_parts(pairs, o);
  if (!o.init_from.empty()) parts.config = o.model;
  parts.config = with_vocabularies(parts.config, parts.source->size(), parts.target->size());
  parts.prefix = o.prefix.value_or("");
  check_size(parts.config);
  return parts;
}

bool decide_on_splitting(const Subset& pairs, const TrainOptions& o) {
  const SentenceVerdict verdict =
      o.split_sentences ? SentenceVerdict{*o.split_sentences, ""} : pairs_translate_sentences(pairs);
  o.on_notice(fmt::format("the model will {}{}{}",
                          verdict.splits ? "translate a line sentence by sentence" : "read each line whole",
                          verdict.reason.empty() ? "" : ": ", verdict.reason));
  return verdict.splits;
}

std::string describe(const text::Tokenizer& tokenizer) {
  return fmt::format("{} {}{} tokens", tokenizer.size(), tokenizer.rules().decompose ? "decomposed " : "",
                     name_of(token_names(), tokenizer.rules().kind));
}

void announce(const Translator& translator, const Examples& examples, const TrainOptions& o) {
  int64_t weights = 0;
  for (const Parameter& parameter : translator.params().parameters()) weights += parameter.value.numel();
  o.on_notice(fmt::format("{} pairs, from {} to {}, {} weights", examples.size(), describe(*translator.parts().source),
                          describe(*translator.parts().target), weights));
  if (optim::num_ranks() == 1) return;
  o.on_notice(fmt::format("{} ranks share each batch; the first has --threads {}", optim::num_ranks(), num_threads()));
}

Batching batching_of(const optim::BatchSize& size) {
  constexpr int64_t tokens_per_row = 128, least_tokens = 8192;
  return {size, size.tokens > 0 ? 0 : std::max(tokens_per_row * size.rows, least_tokens)};
}

/// Gives a resumed run its length, unless it has a new one, and says what has changed.
void take_over(const optim::SavedRun& saved, optim::FitOptions& fit, const TrainOptions& o) {
  o.on_notice(fmt::format("resuming from step {}", saved.step));
  if (fit.epochs == 0 && fit.steps == 0) {
    fit.epochs = saved.epochs;
    fit.steps = saved.steps;
  }
  if (fit.epochs != saved.epochs || fit.steps != saved.steps) {
    o.on_notice("the run's length has changed, and its learning rate with it");
  }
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

optim::AdamOptions adam_options(int64_t steps, const TrainOptions& o) {
  const int64_t warmup_steps = std::min<int64_t>(is_transformer(o) ? 1000 : 200, divide_up(steps, 10));
  return {.lr = *o.lr,
          .beta2 = 0.98,
          .max_grad_norm = 1,
          .schedule = optim::warmup(warmup_steps, optim::linear_decay(steps))};
}

/// Throws if a run has ended clearly worse than a blind guess, on its own training pairs. Fresh weights may be that
/// too, so a run of few steps must also have ended worse than it began.
void check_has_learned(const Trained& trained, const std::optional<Translator>& base,
                       const std::function<double(const Translator&)>& loss_of, const TrainOptions& o) {
  constexpr double margin = 0.5;
  constexpr int64_t steps_to_learn = 100;
  const Parts& parts = trained.translator.parts();
  const int64_t tokens = parts.target->size();
  const double loss = loss_of(trained.translator);
  if (loss <= std::log(tokens) + margin) return;
  if (trained.report.progress.step < steps_to_learn) {
    const double first_loss = base ? loss_of(*base) : loss_of(Translator(parts, o.fit.seed));
    if (loss <= first_loss + margin) return;
  }
  throw Error(
      "training has diverged: the model's perplexity on its own pairs is {:.0f}, where a blind guess among its {} "
      "tokens has {}. Train again with --overwrite and an --lr below {}",
      std::exp(loss), tokens, tokens, *o.lr);
}

}  // namespace

Trainer::Trainer(const TrainOptions& options) : options_(options) {
  TrainOptions& o = options_;
  if (!o.on_notice || optim::rank() != 0) o.on_notice = [](const std::string&) {};
  if (std::error_code absent; std::filesystem::equivalent(o.init_from, o.folder, absent)) {
    throw Error("fine-tuning needs a folder other than {}, which it starts from", o.folder);
  }
  if (!o.folder.empty()) folder_.emplace(o.folder);
  if (folder_ && optim::rank() == 0) check_free(*folder_, o);

  const std::optional<optim::SavedRun> saved = saved_run(folder_, o);
  if (saved && has_file(o.folder, config_file)) {
    base_ = Translator::load(o.folder, Translator::Weights::last);
    origin_ = checked_origin(o, *saved, *base_);
    if (!o.split_sentences && !began_in_version_1(*saved)) o.split_sentences = base_->parts().split_sentences;
  } else {
    if (!o.init_from.empty()) base_ = Translator::load(o.init_from);
    origin_ = origin_of(o, base_ ? &*base_ : nullptr);
  }
  if (!o.init_from.empty()) {
    o.model = base_->parts().config;
    o.prefix = o.prefix.value_or(base_->parts().prefix);
  }
  resumes_version_1_ = saved && began_in_version_1(*saved);
  if (resumes_version_1_) {
    o.keep_spaces = true;
    o.drop_long = true;
    o.allow_unknown = true;
  }
  const bool corpus_may_decide = o.init_from.empty() && !resumes_version_1_;
  if (!corpus_may_decide) o.decompose = o.decompose.value_or(false);
  fill_in(o);
  check(o);
  if (saved) check_resumable(*saved, settings_of(o), o.folder);
}

Trained Trainer::train(const text::Corpus& pairs, const text::Corpus& dev) const {
  const TrainOptions& o = options_;
  if (pairs.size() == 0) throw Error("there are no pairs to train on");
  const bool writes = folder_ && optim::rank() == 0;
  if (writes) check_free(*folder_, o);
  const std::optional<optim::SavedRun> saved = saved_run(folder_, o);

  // From text to ids.
  const Split split = split_off_dev(pairs, dev, o);
  Parts parts = parts_for(split.train, base_, o);
  const Examples examples(split.train, parts), dev_examples(split.dev, parts);
  check_dropped(examples, split.train, "training", o);
  check_dropped(dev_examples, split.dev, "dev", o);
  check_coverage(examples, split.train, "training", parts, o);
  check_coverage(dev_examples, split.dev, "dev", parts, o);
  parts.length_ratio = std::max(parts.length_ratio, examples.length_ratio());
  parts.longest_sentence = std::max(base_ ? parts.longest_sentence : 0, examples.longest_sentence());
  parts.split_sentences = decide_on_splitting(split.train, o);
  const Batching batching = resumes_version_1_ ? Batching{o.batch} : batching_of(o.batch);

  // The model.
  Translator translator(parts, o.fit.seed);
  for (const Parameter& parameter : translator.params().parameters()) {
    if (base_ && !saved) parameter.value.assign(base_->params()[parameter.name]);
  }
  announce(translator, examples, o);

  // What it is to learn.
  const Validator validator(split.dev, dev_examples, batching, o.metric,
                            resumes_version_1_ ? std::optional(text::BleuTokens::v13a) : std::nullopt);
  optim::Task<Ids> task{.batches = [&](Generator& generator) { return examples.groups(batching, &generator); },
                        .loss = [&](const Ids& group) -> optim::Loss {
                          const Batch batch = examples.batch(group);
                          return {translator.loss(batch.source, batch.target, o.label_smoothing), batch.tokens};
                        },
                        .metric = o.metric,
                        .maximize = is_maximized(o.metric),
                        .settings = settings_of(o),
                        .split = optim::deal};
  task.settings.insert(origin_.begin(), origin_.end());
  task.settings.insert({{"decompose", fmt::format("{}", parts.source->rules().decompose)},
                        {"training pairs", fingerprint_of(examples)},
                        {"dev pairs", fingerprint_of(dev_examples)}});
  if (split.dev.size() > 0) task.validate = [&] { return validator(translator); };
  if (writes && !saved) task.files = files_to_replace(o, pairs, dev, split.dev);
  task.save = [&] {
    if (writes) translator.save(o.folder);
    if (writes && o.save_dev) save_dev(o.folder, split.dev);
  };

  // The run.
  optim::FitOptions fit = o.fit;
  fit.overwrite = !saved;
  if (saved) check_resumable(*saved, {{"training pairs", fingerprint_of(examples)}}, o.folder);
  if (saved) take_over(*saved, fit, o);
  const int64_t steps = plan(fit, std::ssize(examples.groups(batching, nullptr)));
  optim::Adam adam(translator.params(), adam_options(steps, o));
  optim::FitReport report = optim::fit(translator.params(), adam, task, fit, folder_ ? &*folder_ : nullptr);
  Trained trained{std::move(translator), std::move(report)};
  if (trained.report.ending == optim::Ending::complete || trained.report.ending == optim::Ending::out_of_patience) {
    check_has_learned(
        trained, base_, [&](const Translator& model) { return sampled_loss(model, examples, batching); }, o);
  }
  return trained;
}

}  // namespace reel::seq2seq
