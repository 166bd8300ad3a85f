// WordPiece (Devlin et al. 2019): cover a word with its longest pieces, from the left.
#include <reel/models/text/internal/pipeline/token_model.h>
#include <reel/models/text/internal/unicode.h>

namespace reel::text::pipeline {
namespace {

class WordPiece : public TokenModel {
 public:
  WordPiece(const Step& step, const TokenTable& table)
      : ids_(table.ids),
        unknown_(table.ids.find(text_of(step.options, "unk_token", "[UNK]"))),
        continuation_(text_of(step.options, "continuing_subword_prefix", "##")) {
    const Json& longest = member(step.options, "max_input_chars_per_word");
    if (!longest.is_null()) longest_word_ = id_from(longest);
  }

  int64_t unknown() const override { return unknown_; }

  /// A word that is too long, or cannot be covered, is unknown as a whole.
  bool cut(std::string_view word, Ids& ids) const override {
    const size_t before = ids.size();
    const bool is_too_long = word.size() > longest_word_ && code_points(word).size() > longest_word_;
    if (is_too_long || !cover(word, ids)) {
      ids.resize(before);
      ids.push_back(needed_unknown());
    }
    return true;
  }

 private:
  bool cover(std::string_view word, Ids& ids) const {
    for (std::string_view prefix; !word.empty(); prefix = continuation_) {
      const Trie::Match piece = ids_.longest_match(word, prefix);
      if (piece.size == 0) return false;
      ids.push_back(piece.id);
      word.remove_prefix(piece.size);
    }
    return true;
  }

  const Trie& ids_;
  int64_t unknown_;
  std::string continuation_;
  size_t longest_word_ = 100;  // in characters
};

}  // namespace

std::unique_ptr<TokenModel> make_wordpiece(const Step& step, const TokenTable& table) {
  step.allow("unk_token continuing_subword_prefix max_input_chars_per_word");
  return std::make_unique<WordPiece>(step, table);
}

}  // namespace reel::text::pipeline
