#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace reel::text {

/// The control ids. No text encodes to one, except to `unknown_id` for a character or word that training never saw.
inline constexpr int64_t pad_id = 0, unknown_id = 1, start_id = 2, end_id = 3, first_text_id = 4;

/// A tokenizer's own. Only a pretrained one has others than those above, and takes their text, such as [MASK], for
/// them.
struct Controls {
  int64_t pad = pad_id, unknown = unknown_id, start = start_id, end = end_id;
  int64_t mask = unknown_id;  ///< stands for a hidden token
};

inline constexpr int64_t max_vocab = 2'000'000;

enum class Tokens {
  subword,    ///< SentencePiece's byte-pair encoding, with single bytes for what it never saw
  character,  ///< code points
  word,       ///< what stands between spaces
};

struct TokenRules {
  Tokens kind = Tokens::subword;
  bool lowercase = false;
  bool decompose = false;  ///< NFD in place of NFC

  /// What a tokenizer makes of text before it cuts it.
  std::string normalize(std::string_view text) const;
};

namespace detail {
struct TokenizerTraits;
}

/// On the text that it was trained on, decode(encode(x)) is rules().normalize(x), unless a cap on the vocabulary left
/// words out. Subwords turn a literal U+2581 into a space.
class Tokenizer {
 public:
  Tokenizer(const Tokenizer&) = delete;
  Tokenizer& operator=(const Tokenizer&) = delete;
  virtual ~Tokenizer() = default;

  const TokenRules& rules() const { return rules_; }
  const Controls& controls() const { return controls_; }

  /// Such subwords follow their makers' rules, and no others.
  bool is_pretrained() const { return is_pretrained_; }

  /// Whether a text that is too long loses its start, and not its end, as a pretrained one's folder may say.
  bool truncates_start() const { return truncates_start_; }

  virtual int64_t size() const = 0;
  virtual std::vector<int64_t> encode(std::string_view text) const = 0;

  /// Whether `encode` has a token of its own for all of this text: no unknown one, and no single bytes in its place.
  virtual bool knows(std::string_view text) const;

  /// Control ids give no text, except that `unknown_id` gives "<unk>".
  virtual std::string decode(const std::vector<int64_t>& ids) const = 0;

  /// The bytes of one token. A subword that starts a word starts with a space, and one may be part of a character.
  virtual std::string token(int64_t id) const = 0;

  /// The text of each id that `encode` gives, unknown ones too. Words keep their letter case.
  virtual std::vector<std::string> split(std::string_view text) const = 0;

  /// The bytes that `load_tokenizer` takes.
  std::string serialize() const;

 protected:
  explicit Tokenizer(const detail::TokenizerTraits& traits);  // only Reel's own kinds can be loaded again

 private:
  virtual std::string contents() const = 0;

  TokenRules rules_;
  Controls controls_;
  bool is_pretrained_;
  bool truncates_start_;
};

/// A parameter type for lines that need not all be in memory. It must not outlive the call.
struct Lines {
  Lines(int64_t count, std::function<std::string(int64_t)> line) : count(count), line(std::move(line)) {}
  Lines(const std::vector<std::string>& all) : Lines(std::ssize(all), [&all](int64_t i) { return all[i]; }) {}

  int64_t count;
  std::function<std::string(int64_t)> line;
};

/// Words for spaced symbols from a small set, such as phonemes; characters for short entries, such as single words; and
/// otherwise subwords.
Tokens suitable_tokens(const Lines& lines);

/// Whether most letters are Hangul syllables. There are thousands of those, so characters are best decomposed.
bool is_hangul(const Lines& lines);

/// `vocab` caps the number of ids. At 0, subwords grow with the text up to about 8,000, and the others stop at 50,000.
/// Subwords learn from a random sample of at most 8 MiB.
std::unique_ptr<Tokenizer> train_tokenizer(const TokenRules& rules, const Lines& lines, int64_t vocab = 0);

std::unique_ptr<Tokenizer> load_tokenizer(std::string_view bytes);

/// That of a Hugging Face folder of BERT, ALBERT or T5. It adds no start or end.
std::unique_ptr<Tokenizer> pretrained_tokenizer(const std::string& folder);

}  // namespace reel::text
