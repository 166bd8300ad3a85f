#include <reel/core/error.h>
#include <reel/models/text/internal/unigram.h>

#include <algorithm>

namespace reel::text {

Unigram::Unigram(const std::vector<std::string>& pieces, const std::vector<double>& scores, int64_t unknown)
    : scores_(scores), unknown_(unknown) {
  if (pieces.empty() || scores.size() != pieces.size())
    throw Error("the tokenizer has {} scores for {} pieces", scores.size(), pieces.size());
  for (int64_t id = 0; const std::string& piece : pieces)
    ids_[piece] = id++, longest_ = std::max(longest_, piece.size());
  unknown_score_ = std::ranges::min(scores) - 10;
}

void Unigram::cut(std::string_view word, std::vector<int64_t>& ids) const {
  struct Path {
    double score = 0;
    size_t from = 0;
    int64_t id = -1;  ///< of its last piece
  };
  std::vector<Path> best(word.size() + 1);  // by where they end
  const auto after = [&](size_t at) {
    while (++at < word.size() && (word[at] & 0xC0) == 0x80) continue;
    return at;
  };
  for (size_t from = 0; from < word.size(); from = after(from)) {
    const auto offer = [&](size_t to, int64_t id, double score) {
      if (best[to].id < 0 || best[from].score + score > best[to].score) best[to] = {best[from].score + score, from, id};
    };
    for (size_t to = after(from); to <= word.size() && to - from <= std::max<size_t>(longest_, 4); to = after(to)) {
      if (const auto found = ids_.find(word.substr(from, to - from)); found != ids_.end()) {
        offer(to, found->second, scores_[found->second]);
      } else if (to == after(from)) {
        offer(to, unknown_, unknown_score_);
      }
    }
  }
  const auto before = std::ssize(ids);
  for (size_t at = word.size(); at > 0; at = best[at].from) {
    if (best[at].id != unknown_ || std::ssize(ids) == before || ids.back() != unknown_) ids.push_back(best[at].id);
  }
  std::reverse(ids.begin() + before, ids.end());
}

}  // namespace reel::text
