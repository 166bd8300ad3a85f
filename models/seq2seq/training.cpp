#include <reel/models/seq2seq/internal/corpus_checks.h>
#include <reel/models/seq2seq/internal/fields.h>
#include <reel/models/seq2seq/internal/folder.h>
#include <reel/models/seq2seq/internal/making.h>
#include <reel/models/seq2seq/internal/optimizer.h>
#include <reel/models/seq2seq/internal/run_files.h>
#include <reel/models/seq2seq/internal/run_settings.h>
#include <reel/models/seq2seq/internal/sentence_task.h>
#include <reel/models/seq2seq/internal/tokenizers.h>
#include <reel/models/seq2seq/internal/validation.h>
#include <reel/models/seq2seq/names.h>
#include <reel/models/seq2seq/training.h>
#include <reel/models/text/internal/unicode.h>
#include <reel/reel.h>

#include <cmath>
#include <filesystem>

namespace reel::seq2seq {
namespace {

using Parts = Translator::Parts;

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

std::optional<optim::SavedRun> saved_run(const std::optional<optim::RunFolder>& folder, const TrainOptions& o) {
  return folder && o.resume && folder->has_checkpoint() ? std::optional(folder->saved_run()) : std::nullopt;
}

void set_dropout(Config& config, double dropout, bool is_tuning) {
  const std::vector<std::string>& names = config.family.training.dropout_settings;
  if (names.empty()) throw Error("the {} model has no dropout to set", config.family.name);
  config.settings.set(names[0], dropout);
  for (size_t i = 1; is_tuning && i < names.size(); ++i) {
    config.settings.set(names[i], std::min(config.settings.get(names[i], dropout), dropout));
  }
}

/// Settles the defaults that follow from the family.
void fill_in(TrainOptions& o) {
  const TrainingDefaults& usual = o.model.family.training;
  const bool is_tuning = !o.init_from.empty();
  if (o.batch.rows == 0 && o.batch.tokens == 0) o.batch.rows = usual.batch;
  // Adapters start from zero and are few, so they take a higher rate.
  constexpr double adapters_rate_factor = 10;
  constexpr double highest_adapters_rate = 1e-3;
  if (!o.lr && o.lora_rank > 0) o.lr = std::min(adapters_rate_factor * usual.fine_tuning_lr, highest_adapters_rate);
  if (!o.lr) o.lr = is_tuning ? usual.fine_tuning_lr : usual.lr;
  if (!o.weight_decay) o.weight_decay = is_tuning ? 0 : usual.weight_decay;
  o.label_smoothing.set_default(usual.label_smoothing);
  if (o.dropout) set_dropout(o.model, *o.dropout, is_tuning);
}

void check(const TrainOptions& o) {
  is_maximized(o.metric);  // which throws at an unknown one
  for (double share : {*o.lr, o.dropout.value_or(o.model.settings.get("dropout", 0.0)), o.label_smoothing.value}) {
    if (!(share >= 0 && share <= 1)) throw Error("lr, dropout and label smoothing must be from 0 to 1, not {}", share);
  }
  check_optimizer(o);
  if (!(o.consistency >= 0)) throw Error("consistency must be 0 or more, not {}", o.consistency);
  if (o.prefix && !text::is_utf8(*o.prefix)) throw Error("the prefix is not UTF-8");
  make_outline(o.model, text::first_text_id, text::first_text_id, o.lora_rank > 0);  // which checks the rest
}

void check_adapter_options(const TrainOptions& o, const std::optional<optim::SavedRun>& saved) {
  const bool has_adapters = o.lora_rank > 0;
  if (o.lora_rank < 0 || o.lora_rank > max_lora_rank) {
    throw Error("the rank must be from 1 to {}, not {}", max_lora_rank, o.lora_rank);
  }
  if (has_adapters && o.init_from.empty()) throw Error("--lora needs a model to adapt, from --init-from");
  if (!has_adapters && (o.lora_alpha || !o.lora_targets.empty() || o.base_encoding)) {
    throw Error("an alpha, targets, and a base in int8 or int4 are for adapters; add --lora RANK");
  }
  if (saved && saved->settings.contains(lora_key) != has_adapters) {
    throw Error("cannot resume the run in {}: it began {} --lora", o.folder, has_adapters ? "without" : "with");
  }
}

nn::LoRAOptions lora_options_of(const TrainOptions& o) {
  return {.rank = o.lora_rank, .alpha = o.lora_alpha.value(), .targets = o.lora_targets, .seed = o.fit.seed};
}

Translator::LoadOptions base_options_of(const TrainOptions& o) {
  return {.encoding = o.base_encoding.value_or(precision()),
          .keeps_saved_encoding = !o.base_encoding,
          .families = o.families};
}

/// What learns: the adapters, if there are any.
ParameterStore& trained_params(Translator& translator) {
  return translator.lora() ? translator.lora()->params() : translator.params();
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

/// The lengths in a model's generation settings are for the task that it had before, such as summaries of 56 tokens or
/// more.
void forget_lengths(Settings& generation, const Limits& limits) {
  const bool had_greatest = generation.has("max_length") || generation.has("max_new_tokens");
  for (const char* name : {"min_length", "min_new_tokens", "max_new_tokens"}) generation.erase(name);
  if (had_greatest) generation.set("max_length", limits.positions);
}

/// `base` is of the model to fine-tune or to resume, if there is one.
Parts parts_for(const Subset& pairs, const std::optional<Parts>& base, const TrainOptions& o) {
  if (pairs.size() > 500'000) o.on_notice(fmt::format("cutting {} pairs into tokens", pairs.size()));
  Parts parts = base ? *base : new_parts(pairs, o);
  if (!o.init_from.empty()) parts.config = o.model;
  parts.prefix = o.prefix.value_or("");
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

void announce(Translator& translator, const Examples& examples, const TrainOptions& o) {
  int64_t weights = 0;
  for (const Parameter& parameter : trained_params(translator).parameters()) weights += parameter.value.numel();
  o.on_notice(fmt::format("{} pairs, from {} to {}, {} weights{}", examples.size(),
                          describe(*translator.parts().source), describe(*translator.parts().target), weights,
                          translator.lora() ? " in adapters" : ""));
  if (optim::num_ranks() == 1) return;
  o.on_notice(fmt::format("{} ranks share each batch; the first has --threads {}", optim::num_ranks(), num_threads()));
}

Batching batching_of(const TrainOptions& o) {
  constexpr int64_t tokens_per_row = 128;
  return {o.batch, o.batch.tokens > 0 ? 0 : tokens_per_row * std::max(o.batch.rows, o.model.family.training.batch)};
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
                            saved.threads, saved.precision));
  }
}

/// Fills in the length of the run and the steps between validations, and returns the number of steps.
int64_t plan(optim::FitOptions& fit, int64_t batches) {
  const int64_t per_epoch = divide_up(batches, std::max<int64_t>(fit.accumulate, 1));
  if (fit.epochs == 0 && fit.steps == 0) fit.epochs = std::clamp<int64_t>(divide_up(1500, per_epoch), 10, 100);
  if (fit.validate_every == 0 && per_epoch > 5000) fit.validate_every = 5000;
  return std::min(fit.steps > 0 ? fit.steps : INT64_MAX, fit.epochs > 0 ? fit.epochs * per_epoch : INT64_MAX);
}

optim::Loss training_loss(const Model& model, const Batch& batch, const TrainOptions& o) {
  const CheckpointLayers checkpoints(o.checkpoint_layers);
  if (o.consistency == 0) return {model.loss(batch.source, batch.target, o.label_smoothing), batch.tokens};
  return {model.loss_of_two_passes(batch.source, batch.target, o.consistency, o.label_smoothing), batch.tokens};
}

/// Without dropout, a consistency loss would only double the time.
void check_passes_differ(const Model& model, const Batch& batch) {
  Generator generator;
  const Training training(generator);
  const NoGrad no_grad;
  const Tensor first = model.readout(batch.source, batch.target).states;
  const Tensor second = model.readout(batch.source, batch.target).states;
  if (any(first != second).item<bool>()) return;
  throw Error("--consistency compares two passes with dropout, but this model has none");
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
    nn::LoRA* lora = trained.translator.lora();
    if (lora) lora->detach();
    const Translator* first = base ? &*base : nullptr;
    if (lora) first = &trained.translator;
    const double first_loss = first ? loss_of(*first) : loss_of(Translator(parts, o.fit.seed));
    if (lora) lora->attach();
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

  o.families.push_back(o.model.family);
  const std::optional<optim::SavedRun> saved = saved_run(folder_, o);
  check_adapter_options(o, saved);
  if (o.lora_rank > 0) {
    open_base_of_adapters(saved);
  } else {
    open_base(saved);
  }
  const bool has_stored_parts = saved && has_file(o.folder, config_file) && !began_in_version_1(*saved);
  if (has_stored_parts && !o.split_sentences) o.split_sentences = base_parts_->split_sentences;
  if (!o.init_from.empty()) {
    o.model = base_parts_->config;
    o.prefix = o.prefix.value_or(base_parts_->prefix);
  }
  resumes_version_1_ = saved && began_in_version_1(*saved);
  if (resumes_version_1_) {
    o.keep_spaces = true;
    o.drop_long = true;
    o.allow_unknown = true;
  }
  const bool corpus_may_decide = o.init_from.empty() && !resumes_version_1_;
  if (!corpus_may_decide) o.decompose = o.decompose.value_or(false);
  if (saved && !o.weight_decay && began_before_weight_decay(*saved)) o.weight_decay = 0;
  fill_in(o);
  check(o);
  if (saved) check_resumable(*saved, settings_of(o), o.folder);
}

void Trainer::open_base(const std::optional<optim::SavedRun>& saved) {
  const TrainOptions& o = options_;
  if (saved && has_file(o.folder, config_file)) {
    base_ = Translator::load(o.folder, {.weights = Translator::Weights::last, .families = o.families});
    origin_ = checked_origin(o, *saved, *base_);
  } else {
    if (!o.init_from.empty()) base_ = load_to_train(o);
    origin_ = origin_of(o, base_ ? &*base_ : nullptr);
  }
  if (base_) base_parts_ = base_->parts();
}

/// Only its parts are kept. `first_model` loads it again, with the settings that the corpus has given by then.
void Trainer::open_base_of_adapters(const std::optional<optim::SavedRun>& saved) {
  TrainOptions& o = options_;
  o.lora_alpha = o.lora_alpha.value_or(2.0 * static_cast<double>(o.lora_rank));
  if (saved && !o.base_encoding) o.base_encoding = precision_names().at(saved->settings.at(base_precision_key));
  Translator::LoadOptions options = base_options_of(o);
  const bool is_stored = saved && has_file(o.folder, config_file);
  if (is_stored) options.base = o.init_from;
  Translator base = is_stored ? Translator::load(o.folder, options)
                              : Translator::load_base(Translator::base_in(o.init_from), options, nullptr);
  if (!is_stored) base.adapt(lora_options_of(o));  // which checks the targets
  origin_ = {{"the base's checksum", base.base_.checksum}};
  o.base_encoding = base.encoding();
  base_parts_ = base.parts();
}

Translator Trainer::first_model(const Parts& parts, bool is_resumed) const {
  const TrainOptions& o = options_;
  if (o.lora_rank > 0) {
    Translator translator = Translator::load_base(Translator::base_in(o.init_from), base_options_of(o), &parts);
    translator.adapt(lora_options_of(o));
    return translator;
  }
  Translator translator(parts, o.fit.seed);
  for (const Parameter& parameter : translator.params().state()) {
    if (base_ && !is_resumed) parameter.value.assign(base_->params()[parameter.name]);
  }
  return translator;
}

Trained Trainer::train(const text::Corpus& pairs, const text::Corpus& dev) const {
  const TrainOptions& o = options_;
  if (pairs.size() == 0) throw Error("there are no pairs to train on");
  const bool writes = folder_ && optim::rank() == 0;
  if (writes) check_free(*folder_, o);
  const std::optional<optim::SavedRun> saved = saved_run(folder_, o);

  // From text to ids.
  const Split split = split_off_dev(pairs, dev, o);
  Parts parts = parts_for(split.train, base_parts_, o);
  Made outline = make_outline(parts.config, parts.source->size(), parts.target->size(), o.lora_rank > 0);
  if (base_parts_) forget_lengths(parts.generation, outline.model->limits());
  const Framing framing(parts, *std::exchange(outline.model, nullptr));
  const Examples examples(split.train, framing);
  const Examples dev_examples(split.dev, framing);
  check_dropped(examples, split.train, "training", framing, o);
  check_dropped(dev_examples, split.dev, "dev", framing, o);
  check_coverage(examples, split.train, "training", parts, o);
  check_coverage(dev_examples, split.dev, "dev", parts, o);
  parts.length_ratio = std::max(parts.length_ratio, examples.length_ratio());
  parts.longest_sentence = std::max(base_parts_ ? parts.longest_sentence : 0, examples.longest_sentence());
  parts.trims_outputs = framing.continues && parts.target->is_pretrained() && parts.source->chat_template().empty();
  parts.split_sentences = decide_on_splitting(split.train, o);
  const Batching batching = resumes_version_1_ ? Batching{o.batch} : batching_of(o);

  // The model.
  Translator translator = first_model(parts, saved.has_value());
  announce(translator, examples, o);

  // What it is to learn.
  const Validator validator(split.dev, framing, dev_examples, batching, o.metric,
                            resumes_version_1_ ? std::optional(text::BleuTokens::v13a) : std::nullopt);
  const Model& model = *translator.model();
  if (o.consistency > 0) check_passes_differ(model, examples.batch(examples.groups(batching, nullptr).back()));
  optim::Task<Ids> task{.batches = [&](Generator& generator) { return examples.groups(batching, &generator); },
                        .loss = [&](const Ids& group) { return training_loss(model, examples.batch(group), o); },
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
  const std::unique_ptr<optim::Optimizer> optimizer = make_optimizer(trained_params(translator), steps, o);
  optim::FitReport report =
      optim::fit(trained_params(translator), *optimizer, task, fit, folder_ ? &*folder_ : nullptr);
  Trained trained{std::move(translator), std::move(report)};
  if (trained.report.ending == optim::Ending::complete || trained.report.ending == optim::Ending::out_of_patience) {
    check_has_learned(
        trained, base_, [&](const Translator& one) { return sampled_loss(one, examples, batching); }, o);
  }
  return trained;
}

}  // namespace reel::seq2seq
