#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace reel::text {

/// The control ids. No text encodes to one, except to `unknown_id` for a character or word that training never saw.
inline constexpr int64_t pad_id = 0, unknown_id = 1, start_id = 2, end_id = 3, first_text_id = 4;

enum class Tokens {
  subword,    ///< SentencePiece's byte-pair encoding, with single bytes for what it never saw
  character,  ///< code points
  word,       ///< what stands between spaces
};

/// On the text that it was trained on, decode(encode(x)) is nfc(x). Subwords turn a literal U+2581 into a space.
class Tokenizer {
 public:
  Tokenizer() = default;
  Tokenizer(const Tokenizer&) = delete;
  Tokenizer& operator=(const Tokenizer&) = delete;
  virtual ~Tokenizer() = default;

  virtual Tokens kind() const = 0;
  virtual int64_t size() const = 0;
  virtual std::vector<int64_t> encode(std::string_view text) const = 0;

  /// Control ids give no text, except that `unknown_id` gives "<unk>".
  virtual std::string decode(const std::vector<int64_t>& ids) const = 0;

  /// One token, for display.
  virtual std::string token(int64_t id) const = 0;

  /// The bytes that `load_tokenizer` takes.
  virtual std::string serialize() const = 0;
};

/// `vocab` caps the number of ids. At 0, subwords grow with the text up to about 8,000, and the others keep every
/// token.
std::unique_ptr<Tokenizer> train_tokenizer(Tokens kind, const std::vector<std::string>& lines, int64_t vocab = 0);

std::unique_ptr<Tokenizer> load_tokenizer(Tokens kind, std::string_view bytes);

}  // namespace reel::text
