#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace reel::text {

/// The control ids. No text encodes to one, except to `unknown_id` for a character or word that training never saw.
inline constexpr int64_t pad_id = 0;
inline constexpr int64_t unknown_id = 1;
inline constexpr int64_t start_id = 2;
inline constexpr int64_t end_id = 3;
inline constexpr int64_t first_text_id = 4;

/// A tokenizer's control ids. A pretrained one has its own, with -1 for any that it lacks, and encodes their text, such
/// as [MASK], to them.
struct Controls {
  int64_t pad = pad_id;
  int64_t unknown = unknown_id;  ///< what text with no token encodes to; -1 if there is no such text
  int64_t start = start_id;
  int64_t end = end_id;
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

/// What a tokenizer says about itself.
struct TokenizerTraits {
  TokenRules rules{};
  Controls controls{};
  bool is_pretrained = false;
  bool truncates_start = false;
};

/// One text or a pair, with the control tokens that a model expects around them.
struct Framed {
  std::vector<int64_t> ids;
  std::vector<int64_t> segments;  ///< the token type of each id
};

/// The state of one `TextStream`.
class Decoding {
 public:
  virtual ~Decoding() = default;

  virtual std::string add(int64_t id) = 0;
  virtual std::string finish() = 0;
};

/// Turns text into ids and back. Threads may share one. To write your own, override `size`, `encode`, `decode` and
/// `token`, and `serialize` if it is to be saved.
///
/// For Reel's own kinds, on the text that they were trained on, decode(encode(x)) is rules().normalize(x), unless a cap
/// on the vocabulary left words out. Subwords turn a literal U+2581 into a space.
class Tokenizer {
 public:
  Tokenizer(const Tokenizer&) = delete;
  Tokenizer& operator=(const Tokenizer&) = delete;
  virtual ~Tokenizer() = default;

  const TokenRules& rules() const { return traits_.rules; }
  const Controls& controls() const { return traits_.controls; }

  /// Such subwords follow their makers' rules, and no others.
  bool is_pretrained() const { return traits_.is_pretrained; }

  /// Whether a text that is too long loses its start, and not its end, as a pretrained one's folder may say.
  bool truncates_start() const { return traits_.truncates_start; }

  /// The number of ids, with those of control and added tokens.
  virtual int64_t size() const = 0;

  /// Adds no start or end.
  virtual std::vector<int64_t> encode(std::string_view text) const = 0;

  /// Adds what transformers adds under `add_special_tokens=True`, as in [CLS] first [SEP] second [SEP]. By default,
  /// each part gets the end token, and the second part is segment 1.
  virtual Framed frame(const std::vector<int64_t>& first, const std::vector<int64_t>* second = nullptr) const;

  /// Whether `encode` has a token of its own for all of this text: no unknown one, and no single bytes in its place.
  virtual bool knows(std::string_view text) const;

  /// The pad, start and end ids give no text. Other control ids give theirs, such as "<unk>".
  virtual std::string decode(const std::vector<int64_t>& ids) const = 0;

  /// The bytes of one token. A subword that starts a word starts with a space, and one may be part of a character.
  virtual std::string token(int64_t id) const = 0;

  /// The text of each id that `encode` gives, unknown ones too. Words keep their letter case.
  virtual std::vector<std::string> split(std::string_view text) const;

  /// What a `TextStream` runs on. The default calls `decode` on the last few ids, and so suits any tokenizer in which a
  /// token does not change the text before it.
  virtual std::unique_ptr<Decoding> decoding() const;

  /// The bytes that `load_tokenizer` takes. The default throws.
  virtual std::string serialize() const;

  /// The Hugging Face files of a pretrained tokenizer, by name, from which transformers opens the same one. Other kinds
  /// have none.
  virtual const std::map<std::string, std::string>& files() const;

  /// The Jinja source of the chat template, or nothing.
  virtual std::string chat_template() const;

  /// The variables that a chat template gets, such as {"eos_token", "</s>"}.
  virtual std::map<std::string, std::string> special_tokens() const;

 protected:
  explicit Tokenizer(const TokenizerTraits& traits = {}) : traits_(traits) {}

 private:
  TokenizerTraits traits_;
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

/// Which of a model's two languages a tokenizer is for. Only Marian's differ.
enum class Side { source, target };

/// The tokenizer of a Hugging Face folder, with the ids of transformers' `AutoTokenizer`. A class or a step that Reel
/// lacks is an error that names it.
std::unique_ptr<Tokenizer> pretrained_tokenizer(const std::string& folder, Side side = Side::source);

/// Whether the folder's two sides have different tokenizers.
bool has_target_tokenizer(const std::string& folder);

}  // namespace reel::text
