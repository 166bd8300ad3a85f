#include <reel/core/creation.h>
#include <reel/models/seq2seq/internal/validation.h>

#include <cmath>
#include <sstream>

namespace reel::seq2seq {
namespace {

/// The greedy output for each source, whole, as the model was trained. The ranks take the lines in turn.
std::vector<std::string> outputs_for(const std::vector<std::string>& sources, const Translator& translator) {
  const size_t ranks = optim::num_ranks();
  std::vector<std::string> own, outputs(sources.size());
  for (size_t i = optim::rank(); i < sources.size(); i += ranks) own.push_back(sources[i]);
  std::string joined;
  const TranslateOptions options{.search = {.beam = 1}, .sample = false, .batch = 128, .split_sentences = false};
  for (const Translation& translation : translator.translate(own, options)) joined += translation.text + '\0';
  for (size_t first = 0; const std::string& text : optim::all_gather(joined)) {
    std::istringstream lines(text);
    for (size_t i = first++; i < outputs.size(); i += ranks) std::getline(lines, outputs[i], '\0');
  }
  return outputs;
}

/// The sums of the losses and of the tokens, in every `stride`th group from `first` on.
std::vector<double> loss_sums(const Translator& translator, const Examples& examples, const std::vector<Ids>& groups,
                              size_t first, size_t stride) {
  double loss = 0;
  double tokens = 0;
  for (size_t i = first; i < groups.size(); i += stride) {
    const Batch batch = examples.batch(groups[i]);
    loss += translator.loss(batch.source, batch.target).item<double>() * batch.tokens;
    tokens += batch.tokens;
  }
  return {loss, tokens};
}

}  // namespace

bool is_maximized(const std::string& metric) {
  if (metric == "bleu" || metric == "chrf") return true;
  if (metric == "loss" || metric == "wer" || metric == "per") return false;
  throw Error("the metric must be loss, bleu, chrf, wer or per, not '{}'", metric);
}

Validator::Validator(const Subset& pairs, const Framing& framing, const Examples& examples, const Batching& batching,
                     std::string metric, std::optional<text::BleuTokens> bleu_tokens)
    : examples_(examples), batching_(batching), metric_(std::move(metric)), bleu_tokens_(bleu_tokens) {
  for (int64_t i = 0; metric_ != "loss" && i < pairs.size(); ++i) {
    const text::Pair pair = pairs.for_model(i, framing);
    sources_.push_back(pair.source);
    references_.push_back(pair.target);
  }
  if (metric_ == "bleu" && !bleu_tokens_ && pairs.size() > 0 && metric_of(references_) == 0) {
    throw Error("no dev target has four tokens, so BLEU would be 0 for any model; choose the metric chrf or wer");
  }
}

double Validator::metric_of(const std::vector<std::string>& outputs) const {
  const std::vector<text::Segment> segments = text::segments(outputs, references_, sources_);
  if (metric_ == "bleu") return text::bleu(segments, bleu_tokens_).score;
  if (metric_ == "chrf") return text::chrf(segments);
  return metric_ == "wer" ? text::wer(segments) : text::per(segments);
}

optim::Figures Validator::operator()(const Translator& translator) const {
  const std::vector<double> own =
      loss_sums(translator, examples_, examples_.groups(batching_, nullptr), optim::rank(), optim::num_ranks());
  const std::vector<double> sums = optim::all_sum(tensor(own)).to_vector<double>();
  optim::Figures figures{{"loss", sums[0] / sums[1]}, {"perplexity", std::exp(sums[0] / sums[1])}};
  if (metric_ != "loss") figures[metric_] = metric_of(outputs_for(sources_, translator));
  return figures;
}

double sampled_loss(const Translator& translator, const Examples& examples, const Batching& batching) {
  constexpr size_t most_batches = 4;
  const NoGrad no_grad;
  const Evaluation evaluation;
  const std::vector<Ids> groups = examples.groups(batching, nullptr);
  const std::vector<double> sums = loss_sums(translator, examples, groups, 0, groups.size() / most_batches + 1);
  return sums[0] / sums[1];
}

}  // namespace reel::seq2seq
