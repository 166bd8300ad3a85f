#include <reel/models/seq2seq/internal/examples.h>
#include <reel/models/seq2seq/internal/folder.h>
#include <reel/models/text/unicode.h>

#include <cmath>
#include <cstring>
#include <numeric>
#include <unordered_map>

namespace reel::seq2seq {
namespace {

/// Gives a tokenizer's ids. No subword spans a space, so each word is cut once, which is many times as fast.
class Encoder {
 public:
  explicit Encoder(const text::Tokenizer& tokenizer) : tokenizer_(tokenizer) {}

  Ids operator()(const std::string& line) {
    const bool has_empty_word = line.starts_with(' ') || line.ends_with(' ') || line.find("  ") != std::string::npos;
    if (tokenizer_.rules().kind != text::Tokens::subword || has_empty_word) return tokenizer_.encode(line);
    Ids ids;
    for (size_t first = 0, end = 0; end < line.size(); first = end + 1) {
      end = std::min(line.find(' ', first), line.size());
      const auto [entry, is_new] = words_.try_emplace(line.substr(first, end - first));
      if (is_new) entry->second = tokenizer_.encode(entry->first), bytes_ += 100 + 9 * entry->first.size();
      ids.insert(ids.end(), entry->second.begin(), entry->second.end());
    }
    if (bytes_ > (32 << 20)) words_.clear(), bytes_ = 0;
    return ids;
  }

 private:
  const text::Tokenizer& tokenizer_;
  std::unordered_map<std::string, Ids> words_;
  size_t bytes_ = 0;  // that they take, about
};

}  // namespace

Subset all_of(const text::Corpus& corpus) {
  Ids positions(corpus.size());
  std::iota(positions.begin(), positions.end(), 0);
  return {corpus, std::move(positions)};
}

Split split_by_source(const text::Corpus& corpus, std::optional<int64_t> sources) {
  if (sources == 0) return {all_of(corpus), {corpus, {}}};
  std::vector<uint64_t> lots(corpus.size());
  for (int64_t i = 0; i < corpus.size(); ++i) {
    lots[i] = Generator(checksum(text::lowercase(text::nfc(corpus[i].source))))();
  }
  std::vector<uint64_t> distinct = lots;
  std::ranges::sort(distinct);
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  const int64_t all = std::ssize(distinct), count = sources.value_or(all < 100 ? 0 : std::min<int64_t>(all / 20, 1000));
  if (count < 0 || count >= all) throw Error("a dev set of {} sources cannot be split off {}", count, all);

  Split split{{corpus, {}}, {corpus, {}}};
  for (int64_t i = 0; i < corpus.size(); ++i)
    (lots[i] < distinct[count] ? split.dev : split.train).positions.push_back(i);
  return split;
}

Examples::Examples(const Subset& pairs, const Translator::Parts& parts) {
  Encoder encode_source(*parts.source), encode_target(*parts.target);
  const text::Controls& controls = parts.target->controls();
  for (int64_t i = 0; i < pairs.size(); ++i) {
    const text::Pair pair = pairs[i];
    const Ids source = encode_source(with_prefix(parts.prefix, pair.source)), target = encode_target(pair.target);
    if (std::max(std::ssize(source), std::ssize(target)) > max_tokens) {
      if (first_dropped < 0) first_dropped = i;
      continue;
    }
    std::vector<int32_t> ids;
    for (const Ids& piece : {for_encoder(source, parts), Ids{controls.start}, target, Ids{controls.end}}) {
      ids.insert(ids.end(), piece.begin(), piece.end());
    }
    const std::string_view bytes(reinterpret_cast<const char*>(ids.data()), ids.size() * sizeof ids[0]);
    ids_.push_back(bytes);
    lengths_.push_back({static_cast<int16_t>(source.size() + 1), static_cast<int16_t>(target.size() + 2)});
    checksum = seq2seq::checksum(bytes, checksum);
    tokens += std::ssize(source) + std::ssize(target);
    unknown_tokens += std::ranges::count(ids, controls.unknown);
  }
}

std::vector<Ids> Examples::groups(const optim::BatchSize& size, Generator* generator) const {
  Ids keys(lengths_.size());
  // Counting sentences, the order is by the target's length, and only roughly by the source's, which leaves room to
  // mix.
  std::ranges::transform(lengths_, keys.begin(), [&](const Lengths& lengths) -> int64_t {
    return size.tokens > 0 ? std::max<int64_t>(lengths.source, lengths.target - 1)
                           : lengths.target * max_tokens + lengths.source / 4;
  });
  return optim::batches_by_length(keys, size, generator);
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

double Examples::length_ratio() const {
  std::vector<double> ratios(lengths_.size());
  std::ranges::transform(lengths_, ratios.begin(),
                         [](const Lengths& lengths) { return (lengths.target - 10.0) / lengths.source; });
  std::ranges::sort(ratios, std::greater());
  return std::max(2.0, std::ceil(ratios[ratios.size() / 1000]));
}

}  // namespace reel::seq2seq
