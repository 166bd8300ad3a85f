#include <reel/models/seq2seq/ensemble.h>
#include <reel/models/seq2seq/internal/making.h>
#include <reel/models/seq2seq/internal/translating.h>
#include <reel/reel.h>

#include <cmath>

namespace reel::seq2seq {
namespace {

/// Logits whose softmax is the mean of the members' probabilities. Adding a constant to a row of logits changes no
/// probability, but does change what a repetition penalty does. So each row keeps the members' mean logsumexp: its
/// level.
search::Prediction mean_of_predictions(const std::vector<search::Prediction>& predictions) {
  // A pretrained model's table may have spare rows, after those of its tokens.
  int64_t tokens = INT64_MAX;
  for (const search::Prediction& prediction : predictions) tokens = std::min(tokens, prediction.log_probs.size(1));
  std::vector<Tensor> log_probs;
  std::vector<Tensor> levels;
  std::vector<Tensor> attentions;
  for (const search::Prediction& prediction : predictions) {
    levels.push_back(logsumexp(prediction.log_probs, 1, true));
    log_probs.push_back(slice(prediction.log_probs, 1, 0, tokens) - levels.back());
    if (prediction.attention.defined()) attentions.push_back(prediction.attention);
  }
  const Tensor shift = mean(stack(levels), 0) - std::log(predictions.size());
  return {.log_probs = logsumexp(stack(log_probs), 0) + shift,
          .attention = attentions.empty() ? Tensor() : mean(stack(attentions), 0),
          .logits = true};
}

/// What search runs on. It keeps pointers to the members' models.
class Mixture : public Model {
 public:
  explicit Mixture(const std::vector<Translator>& members) {
    for (const Translator& member : members) models_.push_back(member.model());
  }

  Readout readout(const Sequences&, const Sequences&) const override {
    throw Error("an ensemble's models are trained one by one");
  }

  search::Decoder start(const Sequences& source) const override {
    std::vector<search::Decoder::Step> steps;
    std::vector<search::Decoder::Reorder> reorders;
    for (const Model* model : models_) {
      const search::Decoder decoder = model->start(source);
      steps.push_back(decoder.step);
      reorders.push_back(decoder.reorder);
    }
    const auto step_all = [steps](const Tensor& tokens, bool wants_attention) {
      std::vector<search::Prediction> predictions;
      predictions.reserve(steps.size());
      for (const auto& step : steps) predictions.push_back(step(tokens, wants_attention));
      return mean_of_predictions(predictions);
    };
    const auto reorder_all = [reorders](const search::Selection& selection) {
      for (const auto& reorder : reorders) reorder(selection);
    };
    return search::Decoder::of_steps(step_all, reorder_all);
  }

  int64_t search_memory(const SearchSize& size) const override {
    int64_t total = 0;
    for (const Model* model : models_) total += model->search_memory(size) + 2 * size.rows * size.vocab;
    return total;
  }

 private:
  std::vector<const Model*> models_;
};

bool reads_alike(const text::Tokenizer& a, const text::Tokenizer& b) {
  return a.rules().kind == b.rules().kind && a.rules().lowercase == b.rules().lowercase &&
         a.rules().decompose == b.rules().decompose && a.chat_template() == b.chat_template();
}

/// What keeps two models from searching together, or null.
const char* difference_between(const Translator& first, const Translator& other) {
  const Translator::Parts& a = first.parts();
  const Translator::Parts& b = other.parts();
  if (!have_same_tokens(*a.source, *b.source)) return "source vocabularies";
  if (!have_same_tokens(*a.target, *b.target)) return "target vocabularies";
  if (!reads_alike(*a.source, *b.source) || a.fold_spaces != b.fold_spaces) return "rules for reading a source";
  if (a.target->rules().kind != b.target->rules().kind) return "kinds of target tokens";
  if (a.reverse_source != b.reverse_source) return "directions of reading a source";
  if (a.prefix != b.prefix) return "prefixes";
  if (is_language_model(*first.model()) != is_language_model(*other.model())) {
    return "kinds, with and without an encoder";
  }
  return nullptr;
}

}  // namespace

Ensemble::Ensemble(std::vector<Translator> members) : members_(std::move(members)) {
  if (members_.empty()) throw Error("an ensemble needs at least one model");
  for (size_t i = 1; i < members_.size(); ++i) {
    if (members_[i].encoding() != members_[0].encoding()) {
      throw Error("models 1 and {} are held in different precisions; give one --precision for the ensemble", i + 1);
    }
    if (const char* difference = difference_between(members_[0], members_[i])) {
      throw Error(
          "models 1 and {} cannot form an ensemble: they have different {}. Train them on the same pairs, with the "
          "same flags for tokens",
          i + 1, difference);
    }
  }
  if (members_.size() > 1) mixture_ = std::make_unique<Mixture>(members_);
  const auto positions = [](const Translator& member) { return member.model()->limits().positions; };
  const Translator& most_limited = *std::ranges::min_element(members_, {}, positions);
  framing_ = std::make_shared<Framing>(members_[0].parts(), *most_limited.model());
}

const Model& Ensemble::model() const { return mixture_ ? *mixture_ : *members_[0].model(); }

bool Ensemble::has_attention() const { return framing_->has_attention(model()); }

std::vector<Translation> Ensemble::translate(const std::vector<std::string>& lines,
                                             const TranslateOptions& options) const {
  return best_of_each(n_best(lines, options));
}

std::vector<std::vector<Translation>> Ensemble::n_best(const std::vector<std::string>& lines,
                                                       const TranslateOptions& options) const {
  return translate_lines(*framing_, model(), lines, options);
}

std::vector<Translation> Ensemble::score(const std::vector<text::Pair>& pairs, const TranslateOptions& options) const {
  return score_pairs(*framing_, model(), pairs, options);
}

}  // namespace reel::seq2seq
