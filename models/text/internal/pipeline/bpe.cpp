// Byte-pair encoding (Sennrich et al. 2016): start from characters, and merge neighbours in a learned order.
#include <reel/models/text/internal/pipeline/token_model.h>
#include <reel/models/text/internal/unicode.h>

#include <algorithm>
#include <array>
#include <queue>
#include <unordered_map>

namespace reel::text::pipeline {
namespace {

class Bpe : public TokenModel {
 public:
  Bpe(const Step& step, const TokenTable& table)
      : table_(table),
        has_unknown_(!member(step.options, "unk_token").is_null()),
        unknown_(has_unknown_ ? table.ids.find(text_of(step.options, "unk_token")) : -1),
        fuses_unknown_(flag(step.options, "fuse_unk", false)),
        prefers_whole_words_(flag(step.options, "ignore_merges", false)) {
    const bool falls_back = flag(step.options, "byte_fallback", false);
    for (size_t byte = 0; byte < byte_ids_.size(); ++byte) {
      byte_ids_[byte] = falls_back ? table.ids.find(fmt::format("<0x{:02X}>", byte)) : -1;
    }
    ranks_.reserve(table.merges.size());
    for (size_t rank = 0; const Merge& merge : table.merges) ranks_[key(merge.left, merge.right)] = rank++;
  }

  /// With a token for every byte, no text is unknown.
  int64_t unknown() const override { return std::ranges::min(byte_ids_) >= 0 ? -1 : unknown_; }

  bool cut(std::string_view word, Ids& ids) const override {
    if (const int64_t whole = prefers_whole_words_ ? table_.ids.find(word) : -1; whole >= 0) {
      ids.push_back(whole);
      return true;
    }
    Ids symbols;
    const bool is_known = spell(word, symbols);
    merge_all(symbols);
    std::ranges::copy_if(symbols, std::back_inserter(ids), [](int64_t id) { return id != merged_away; });
    return is_known;
  }

 private:
  static constexpr int64_t merged_away = -1;

  static int64_t key(int64_t left, int64_t right) { return left * most_ids + right; }

  /// The ids of single characters or bytes. With no unknown token, a character that has neither is left out.
  bool spell(std::string_view word, Ids& symbols) const {
    bool is_known = true;
    bool owes_unknown = false;  // transformers writes it only at the next known character, and so after any bytes
    const auto pay_unknown = [&] {
      if (std::exchange(owes_unknown, false)) symbols.push_back(needed_unknown());
    };
    while (!word.empty()) {
      const std::string_view character = word.substr(0, first_character(word).size);
      word.remove_prefix(character.size());
      if (const int64_t id = table_.ids.find(character); id >= 0) {
        pay_unknown();
        symbols.push_back(id);
      } else if (std::ranges::all_of(character, [&](unsigned char byte) { return byte_ids_[byte] >= 0; })) {
        for (const unsigned char byte : character) symbols.push_back(byte_ids_[byte]);
        is_known = is_known && character.size() == 1;
      } else {
        if (!fuses_unknown_) pay_unknown();
        owes_unknown = has_unknown_;
        is_known = false;
      }
    }
    pay_unknown();
    return is_known;
  }

  /// Takes the merge of lowest rank, and of those the leftmost, until none is left. A heap keeps this n log n.
  void merge_all(Ids& symbols) const {
    const int64_t count = std::ssize(symbols);
    Ids before(count);
    Ids after(count);
    using Candidate = std::pair<size_t, int64_t>;  // a rank, and the place of the left symbol
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
    const auto offer = [&](int64_t left) {
      if (left < 0 || after[left] == count) return;
      const auto found = ranks_.find(key(symbols[left], symbols[after[left]]));
      if (found != ranks_.end()) candidates.emplace(found->second, left);
    };
    for (int64_t i = 0; i < count; ++i) {
      before[i] = i - 1;
      after[i] = i + 1;
      offer(i);
    }
    while (!candidates.empty()) {
      const Merge& merge = table_.merges[candidates.top().first];
      const int64_t left = candidates.top().second;
      const int64_t right = after[left];
      candidates.pop();
      const bool is_stale = right == count || symbols[left] != merge.left || symbols[right] != merge.right;
      if (is_stale) continue;

      symbols[left] = merge.merged;
      symbols[right] = merged_away;
      after[left] = after[right];
      if (after[left] < count) before[after[left]] = left;
      offer(before[left]);
      offer(left);
    }
  }

  const TokenTable& table_;
  bool has_unknown_;
  int64_t unknown_;
  bool fuses_unknown_;
  bool prefers_whole_words_;
  std::array<int64_t, 256> byte_ids_{};  // -1 where a byte has no token
  std::unordered_map<int64_t, size_t> ranks_;
};

}  // namespace

std::unique_ptr<TokenModel> make_bpe(const Step& step, const TokenTable& table) {
  step.allow("dropout unk_token continuing_subword_prefix end_of_word_suffix fuse_unk byte_fallback ignore_merges");
  const Json& dropout = member(step.options, "dropout");
  if (!dropout.is_null() && dropout != 0) step.refuse("dropout");
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!text_of(step.options, affix).empty()) step.refuse(affix);
  }
  return std::make_unique<Bpe>(step, table);
}

}  // namespace reel::text::pipeline
