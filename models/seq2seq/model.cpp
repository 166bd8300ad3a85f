#include <reel/models/seq2seq/model.h>
#include <reel/reel.h>

#include <algorithm>

namespace reel::seq2seq {
namespace {

using Rows = std::vector<std::vector<int64_t>>;

/// Without their padding.
Rows rows_of(const Sequences& batch) {
  const std::vector<int64_t> ids = batch.ids.to_vector<int64_t>();
  Rows rows;
  for (int64_t length : batch.lengths.to_vector<int64_t>()) {
    if (length < 0 || length > batch.ids.size(1)) {
      throw Error("seq2seq: a length of {} does not fit shape {}", length, batch.ids.shape());
    }
    const auto first = ids.begin() + std::ssize(rows) * batch.ids.size(1);
    rows.emplace_back(first, first + length);
  }
  return rows;
}

}  // namespace

Tensor Model::loss(const Sequences& source, const Sequences& target, double label_smoothing) const {
  const auto [states, next_tokens, weight, bias, penalty] = readout(source, target);
  const CrossEntropyOptions options{.label_smoothing = label_smoothing};
  const Tensor loss = weight.defined() ? linear_cross_entropy(states, weight, bias, next_tokens, options)
                                       : cross_entropy(states, next_tokens, options);
  return penalty.defined() ? loss + penalty : loss;
}

Tensor Model::loss_of_two_passes(const Sequences& source, const Sequences& target, double alpha,
                                 double label_smoothing) const {
  const auto [states, next_tokens, weight, bias, penalty] = readout(source, target);
  const Readout second = readout(source, target);
  const ConsistencyOptions options{.alpha = alpha, .label_smoothing = label_smoothing};
  const Tensor loss = weight.defined()
                          ? linear_consistency_loss(states, second.states, weight, bias, next_tokens, options)
                          : consistency_loss(states, second.states, next_tokens, options);
  return penalty.defined() ? loss + (penalty + second.penalty) / 2 : loss;
}

int64_t Model::search_memory(const SearchSize& size) const {
  constexpr int64_t numbers_per_token = 4096;  // a guess, for a small model
  return size.rows * (size.length * size.vocab + (size.positions + size.length) * numbers_per_token);
}

void Model::check_pairs(const Sequences& source, const Sequences& target) {
  if (source.ids.dim() != 2 || target.ids.dim() != 2 || source.ids.size(0) != target.ids.size(0) ||
      source.lengths.shape() != Shape{source.ids.size(0)} || target.lengths.shape() != source.lengths.shape()) {
    throw Error("seq2seq: sources {} with lengths {} do not pair up with targets {} with lengths {}",
                source.ids.shape(), source.lengths.shape(), target.ids.shape(), target.lengths.shape());
  }
  const std::vector<int64_t> lengths = target.lengths.to_vector<int64_t>();
  if (lengths.empty() || std::ranges::min(lengths) < 2 || std::ranges::max(lengths) > target.ids.size(1)) {
    throw Error("seq2seq: a loss needs targets whose lengths are from 2, a start and a token, to their width {}",
                target.ids.size(1));
  }
}

Sequences Model::inputs_of(const Sequences& target) { return {slice(target.ids, 1, 0, -1), target.lengths - 1}; }

Tensor Model::next_tokens_of(const Sequences& target) {
  const Tensor is_real = length_mask(target.lengths - 1, target.ids.size(1) - 1);
  return where(is_real, slice(target.ids, 1, 1), CrossEntropyOptions().ignore_index);
}

Readout SimpleModel::readout(const Sequences& source, const Sequences& target) const {
  check_pairs(source, target);
  return {forward(source, inputs_of(target)).logits, next_tokens_of(target)};
}

search::Decoder SimpleModel::start(const Sequences& source) const {
  const auto next_scores = [this, source](const std::vector<int64_t>& sentences, const Rows& rows) {
    const Tensor own = tensor(sentences);
    const Sequences sources{index_select(source.ids, 0, own), index_select(source.lengths, 0, own)};
    const Output output = forward(sources, optim::pad_sequences(rows));
    const Tensor attention = output.attention.defined() ? select(output.attention, 1, -1) : Tensor();
    return search::Prediction{select(output.logits, 1, -1), attention, true};
  };
  return search::Decoder::uncached({std::vector<search::Sentence>(source.ids.size(0))}, next_scores);
}

int64_t CachedModel::cache_width() const {
  constexpr int64_t usual_layers = 24;
  return 2 * usual_layers * head().weight.size(1);
}

Tensor CachedModel::logits(const Sequences& source, const Tensor& inputs) const {
  nn::TransformerCache cache = encode(source);
  return head()(decode(inputs, cache, nullptr));
}

Readout CachedModel::readout(const Sequences& source, const Sequences& target) const {
  check_pairs(source, target);
  nn::TransformerCache cache = encode(source);
  const Tensor states = decode(inputs_of(target).ids, cache, nullptr);
  return {states, next_tokens_of(target), head().weight, head().bias};
}

int64_t CachedModel::search_memory(const SearchSize& size) const {
  constexpr int64_t states_of_a_layer = 8;  // in widths, at its widest
  const bool shares_source = dynamic_cast<const LanguageModel*>(this) == nullptr;
  const int64_t source =
      size.positions * (cache_width() * (shares_source ? 1 : size.rows) + states_of_a_layer * head().weight.size(1));
  return source + size.rows * (size.vocab + 2 * size.length * cache_width());  // a cache has room to double
}

search::Prediction CachedModel::step(nn::TransformerCache& cache, const Tensor& tokens, bool wants_attention) const {
  Tensor attention;
  const Tensor states = decode(unsqueeze(tokens, 1), cache, wants_attention ? &attention : nullptr);
  if (attention.defined()) attention = squeeze(attention, 1);
  return {.log_probs = head()(squeeze(states, 1)), .attention = attention, .logits = true};
}

nn::TransformerCache CachedModel::reorder(nn::TransformerCache cache, const search::Selection& selection) {
  cache.keep(selection.rows, selection.sentences);
  return cache;
}

nn::TransformerCache LanguageModel::encode(const Sequences& source) const {
  Rows rows = rows_of(source);
  size_t longest = 0;
  for (const std::vector<int64_t>& row : rows) longest = std::max(longest, row.size());
  nn::TransformerCache cache;
  if (longest == 0) return cache;

  // The prompts end together, so that each step adds one column for all.
  const Tensor padding = static_cast<int64_t>(longest) - source.lengths;
  if (any(padding > 0).item<bool>()) cache.padding = padding;
  for (std::vector<int64_t>& row : rows) row.insert(row.begin(), longest - row.size(), 0);
  constexpr int64_t columns_at_once = 256;  // which bounds the memory of a long prompt's states
  for (const Tensor& ids : split(optim::pad_sequences(rows).ids, columns_at_once, 1)) decode(ids, cache, nullptr);
  return cache;
}

Readout LanguageModel::readout(const Sequences& source, const Sequences& target) const {
  check_pairs(source, target);
  const int64_t ignored = CrossEntropyOptions().ignore_index;
  Rows inputs = rows_of(source);
  Rows next_tokens;
  for (const std::vector<int64_t>& ids : rows_of(target)) {
    std::vector<int64_t>& input = inputs[next_tokens.size()];
    std::vector<int64_t>& next = next_tokens.emplace_back(input.size(), ignored);
    input.insert(input.end(), ids.begin(), ids.end() - 1);
    next.insert(next.end(), ids.begin() + 1, ids.end());
  }
  nn::TransformerCache cache;
  const Tensor states = decode(optim::pad_sequences(inputs).ids, cache, nullptr);
  return {states, optim::pad_sequences(next_tokens, ignored).ids, head().weight, head().bias};
}

}  // namespace reel::seq2seq
