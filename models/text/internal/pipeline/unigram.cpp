// Unigram (Kudo 2018): cut a word into the pieces with the greatest sum of scores. SentencePiece does the same, but
// breaks a tie, such as "6 66" against "66 6", by its rounding in f32. This breaks it as Hugging Face's tokenizers do.
#include <reel/models/text/internal/pipeline/token_model.h>
#include <reel/models/text/internal/unicode.h>

#include <algorithm>

namespace reel::text::pipeline {
namespace {

class Unigram : public TokenModel {
 public:
  Unigram(const TokenTable& table, int64_t unknown)
      : table_(table), unknown_(unknown), unknown_score_(std::ranges::min(table.scores) - unknown_penalty) {}

  int64_t unknown() const override { return unknown_; }

  /// A run of characters that no piece covers is one unknown token.
  bool cut(std::string_view word, Ids& ids) const override {
    const std::vector<Path> best = best_paths(word);
    const auto before = std::ssize(ids);
    for (size_t end = word.size(); end > 0; end = best[end].start) {
      const bool extends_run = best[end].id == unknown_ && std::ssize(ids) > before && ids.back() == unknown_;
      if (!extends_run) ids.push_back(best[end].id);
    }
    std::reverse(ids.begin() + before, ids.end());
    return true;
  }

 private:
  /// How far the unknown token scores under the worst piece, as in SentencePiece.
  static constexpr double unknown_penalty = 10;

  struct Path {
    double score = 0;
    size_t start = 0;  ///< of its last piece
    int64_t id = -1;   ///< of that piece
  };

  /// Viterbi's algorithm. The paths are listed by the byte at which they end.
  std::vector<Path> best_paths(std::string_view word) const {
    std::vector<Path> best(word.size() + 1);
    for (size_t start = 0; start < word.size();) {
      const auto offer = [&](size_t size, int64_t id, double score) {
        const Path path{best[start].score + score, start, id};
        Path& rival = best[start + size];
        if (rival.id < 0 || path.score > rival.score) rival = path;
      };
      const size_t character = first_character(word.substr(start)).size;
      bool is_covered = false;
      table_.ids.for_each_match(word.substr(start), [&](const Trie::Match& piece) {
        offer(piece.size, piece.id, table_.scores[piece.id]);
        is_covered = is_covered || piece.size == character;
      });
      if (!is_covered) offer(character, needed_unknown(), unknown_score_);
      start += character;
    }
    return best;
  }

  const TokenTable& table_;
  int64_t unknown_;
  double unknown_score_;
};

}  // namespace

std::unique_ptr<TokenModel> make_unigram(const Step& step, const TokenTable& table) {
  step.allow("unk_id byte_fallback");
  if (flag(step.options, "byte_fallback", false)) step.refuse("byte_fallback");
  if (table.scores.empty() || table.scores.size() != table.tokens.size()) {
    throw Error("the Unigram model has {} scores for {} pieces", table.scores.size(), table.tokens.size());
  }
  const Json& number = member(step.options, "unk_id");
  const int64_t unknown = number.is_null() ? -1 : id_from(number);
  if (unknown >= std::ssize(table.tokens)) {
    throw Error("unk_id is {}, but there are {} pieces", unknown, table.tokens.size());
  }
  return std::make_unique<Unigram>(table, unknown);
}

}  // namespace reel::text::pipeline
