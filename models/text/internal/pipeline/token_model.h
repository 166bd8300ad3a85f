#pragma once

#include <reel/models/text/internal/pipeline/steps.h>
#include <reel/models/text/internal/pipeline/trie.h>

#include <memory>

// The stage that cuts a word into tokens, which tokenizer.json calls the model.
namespace reel::text::pipeline {

struct Merge {
  int64_t left = 0;
  int64_t right = 0;
  int64_t merged = 0;
};

/// A model's tokens, whichever files they came from.
struct TokenTable {
  Strings tokens;  ///< by id; empty where no token has the id
  Trie ids;
  std::vector<double> scores{};  ///< of Unigram, by id
  std::vector<Merge> merges{};   ///< of BPE, with the first to apply first

  /// The ids are the places in the list.
  static TokenTable from_list(Strings tokens);

  /// From {"token": id, ...}, or from [["token", score], ...].
  static TokenTable from_json(const Json& vocab);

  /// From "left right".
  void add_merge(std::string_view line);
  void add_merge(std::string_view left, std::string_view right);

  /// The id that transformers gives to the first added token that is not in the table.
  int64_t first_free_id() const { return scores.empty() ? ids.distinct() : std::ssize(scores); }
};

class TokenModel {
 public:
  virtual ~TokenModel() = default;

  /// The id for text that no token covers, or -1.
  virtual int64_t unknown() const = 0;

  /// Appends the tokens of a word, which is valid UTF-8. Returns false if it left a character out, or gave one as
  /// several bytes.
  virtual bool cut(std::string_view word, Ids& ids) const = 0;

 protected:
  /// As in transformers, a missing unknown token is an error only once a text needs it.
  int64_t needed_unknown() const;
};

// Each keeps a reference to the table.
std::unique_ptr<TokenModel> make_bpe(const Step& step, const TokenTable& table);
std::unique_ptr<TokenModel> make_wordpiece(const Step& step, const TokenTable& table);
std::unique_ptr<TokenModel> make_unigram(const Step& step, const TokenTable& table);
std::unique_ptr<TokenModel> make_model(const Json& options, const TokenTable& table);

}  // namespace reel::text::pipeline
