#include <reel/models/seq2seq/internal/examples.h>
#include <reel/models/seq2seq/internal/folder.h>
#include <reel/models/text/internal/unicode.h>

#include <cmath>
#include <cstring>
#include <numeric>
#include <set>
#include <unordered_map>

namespace reel::seq2seq {
namespace {

constexpr size_t shown_pair_bytes = 60;

/// Gives a tokenizer's ids. None of Reel's own subwords spans a space, so each word is cut once, which is many times as
/// fast.
class Encoder {
 public:
  Encoder(const text::Tokenizer& tokenizer, const Family& family)
      : tokenizer_(tokenizer),
        cuts_words_alone_(tokenizer.rules().kind == text::Tokens::subword && !tokenizer.is_pretrained() &&
                          !family.train_tokenizer) {}

  Ids operator()(const std::string& line) {
    const bool has_empty_word = line.starts_with(' ') || line.ends_with(' ') || line.find("  ") != std::string::npos;
    if (!cuts_words_alone_ || has_empty_word) return tokenizer_.encode(line);
    Ids ids;
    for (size_t first = 0, end = 0; end < line.size(); first = end + 1) {
      end = std::min(line.find(' ', first), line.size());
      const auto [entry, is_new] = words_.try_emplace(line.substr(first, end - first));
      if (is_new) {
        entry->second = tokenizer_.encode(entry->first);
        bytes_ += bytes_of_an_entry + (1 + sizeof(int64_t)) * entry->first.size();
      }
      ids.insert(ids.end(), entry->second.begin(), entry->second.end());
    }
    if (bytes_ > most_bytes) {
      words_.clear();
      bytes_ = 0;
    }
    return ids;
  }

 private:
  static constexpr size_t bytes_of_an_entry = 100;
  static constexpr size_t most_bytes = 32 << 20;

  const text::Tokenizer& tokenizer_;
  bool cuts_words_alone_;
  std::unordered_map<std::string, Ids> words_;
  size_t bytes_ = 0;  // that they take, about
};

/// The sources with the least lots are the dev set.
uint64_t lot_of(const std::string& source) { return Generator(checksum(text::lowercase(text::nfc(source))))(); }

void count_in(Examples::Coverage& coverage, const Ids& ids, int64_t unknown_id, int64_t position) {
  coverage.tokens += std::ssize(ids);
  coverage.unknown += std::ranges::count(ids, unknown_id);
  if (coverage.unknown > 0 && coverage.first_unknown < 0) coverage.first_unknown = position;
}

}  // namespace

Subset all_of(const text::Corpus& corpus) {
  Ids positions(corpus.size());
  std::iota(positions.begin(), positions.end(), 0);
  return {corpus, std::move(positions)};
}

Split split_by_source(const text::Corpus& corpus, std::optional<int64_t> sources) {
  if (sources == 0) return {all_of(corpus), {corpus, {}}};
  std::vector<uint64_t> lots(corpus.size());
  for (int64_t i = 0; i < corpus.size(); ++i) lots[i] = lot_of(corpus[i].source);
  std::vector<uint64_t> distinct = lots;
  std::ranges::sort(distinct);
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  const int64_t all = std::ssize(distinct);
  const int64_t count = sources.value_or(all < 100 ? 0 : std::min<int64_t>(all / 20, 1000));
  if (count < 0 || count >= all) throw Error("a dev set of {} sources cannot be split off {}", count, all);

  Split split{{corpus, {}}, {corpus, {}}};
  for (int64_t i = 0; i < corpus.size(); ++i) {
    (lots[i] < distinct[count] ? split.dev : split.train).positions.push_back(i);
  }
  return split;
}

bool were_split_off(const std::vector<std::string>& sources) {
  std::set<uint64_t> lots;
  for (const std::string& source : sources) lots.insert(lot_of(source));
  if (lots.empty()) return false;
  const double chance_for_any_text = std::pow(static_cast<double>(*lots.rbegin()) * 0x1p-64, lots.size());
  return chance_for_any_text < 1e-3;
}

Examples::Examples(const Subset& pairs, const Framing& framing) : most_source_tokens_(framing.most_source_tokens()) {
  const Translator::Parts& parts = framing.parts;
  Encoder encode_source(*parts.source, parts.config.family);
  Encoder encode_target(*parts.target, parts.config.family);
  for (int64_t i = 0; i < pairs.size(); ++i) {
    const text::Pair pair = pairs.for_model(i, framing);
    const std::string prefixed = framing.with_prefix(parts.prefix, framing.with_own_spaces(pair.source));
    const Ids source_tokens = encode_source(framing.source_text(prefixed));
    const Ids target_tokens = encode_target(framing.target_text(pair.target));
    const Ids framed = framing.frame_source(source_tokens);
    if (std::ssize(source_tokens) > most_source_tokens_ ||
        std::ssize(target_tokens) > framing.most_target_tokens(framed)) {
      if (first_dropped < 0) first_dropped = i;
      continue;
    }

    const Ids source = framing.model_source(framed);
    const Ids target = framing.frame_target(target_tokens);
    std::vector<int32_t> ids(source.begin(), source.end());
    ids.push_back(static_cast<int32_t>(framing.start_after(framed)));
    ids.insert(ids.end(), target.begin(), target.end());
    const int64_t greatest = std::ranges::max(parts.source == parts.target ? Ids(ids.begin(), ids.end()) : framed);
    if (greatest >= framing.limits.vocab) {
      throw Error("the model has no embedding for the token '{}', in the pair that starts '{}'",
                  parts.source->token(greatest), text::head(pair.source, shown_pair_bytes));
    }
    const std::string_view bytes(reinterpret_cast<const char*>(ids.data()), ids.size() * sizeof ids[0]);
    ids_.push_back(bytes);
    lengths_.push_back({static_cast<int32_t>(source.size()), static_cast<int32_t>(target.size() + 1)});
    checksum = seq2seq::checksum(bytes, checksum);
    count_in(sources, source_tokens, parts.source->controls().unknown, i);
    count_in(targets, target_tokens, parts.target->controls().unknown, i);
  }
}

std::vector<Ids> Examples::groups(const Batching& batching, Generator* generator) const {
  const optim::BatchSize& size = batching.size;
  const int64_t longest = std::max(max_tokens, most_source_tokens_);
  Ids keys(lengths_.size());
  // Counting sentences, the order is by the target's length, and only roughly by the source's, which leaves room to
  // mix.
  std::ranges::transform(lengths_, keys.begin(), [&](const Lengths& lengths) -> int64_t {
    return size.tokens > 0 ? std::max<int64_t>(lengths.source, lengths.target - 1)
                           : lengths.target * longest + lengths.source / 4;
  });
  const std::vector<Ids> batches = optim::batches_by_length(keys, size, generator);
  return batching.most_tokens > 0 ? with_long_batches_cut(batches, batching.most_tokens) : batches;
}

std::vector<Ids> Examples::with_long_batches_cut(const std::vector<Ids>& batches, int64_t most_tokens) const {
  std::vector<Ids> parts;
  for (const Ids& batch : batches) {
    // A source's length counts as roughly as it does in the order, so that each epoch has as many parts.
    int64_t longest = 1;
    for (int64_t i : batch) longest = std::max<int64_t>({longest, lengths_[i].source / 4 * 4, lengths_[i].target - 2});
    const int64_t rows = std::max<int64_t>(most_tokens / longest, 1);
    const int64_t count = (std::ssize(batch) + rows - 1) / rows;
    for (Ids& part : optim::deal(batch, static_cast<int>(count))) parts.push_back(std::move(part));
  }
  return parts;
}

Batch Examples::batch(const Ids& group) const {
  std::vector<Ids> sources, targets;
  double predicted = 0;
  for (int64_t i : group) {
    const std::string bytes = ids_[i];
    std::vector<int32_t> ids(bytes.size() / sizeof(int32_t));
    std::memcpy(ids.data(), bytes.data(), bytes.size());
    sources.emplace_back(ids.begin(), ids.begin() + lengths_[i].source);
    targets.emplace_back(ids.begin() + lengths_[i].source, ids.end());
    predicted += lengths_[i].target - 1;
  }
  return {optim::pad_sequences(sources), optim::pad_sequences(targets), predicted};
}

int64_t Examples::longest_sentence() const {
  return std::clamp<int64_t>(std::ranges::max(lengths_, {}, &Lengths::source).source * 3 / 2, 64,
                             std::max<int64_t>(most_source_tokens_, 64));
}

double Examples::length_ratio() const {
  std::vector<double> ratios(lengths_.size());
  std::ranges::transform(lengths_, ratios.begin(),
                         [](const Lengths& lengths) { return (lengths.target - 10.0) / std::max(lengths.source, 1); });
  std::ranges::sort(ratios, std::greater());
  return std::max(2.0, std::ceil(ratios[ratios.size() / 1000]));
}

}  // namespace reel::seq2seq
