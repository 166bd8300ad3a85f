#pragma once

#include <reel/models/text/tokenizer.h>

namespace reel::text {

/// Decodes ids one at a time, at a constant cost for each. Its pieces, joined, equal `decode` of all the ids. Each is
/// valid UTF-8, and is empty while the next id could still change it, as in the middle of a character.
class TextStream {
 public:
  /// The tokenizer must outlive the stream.
  explicit TextStream(const Tokenizer& tokenizer);

  std::string add(int64_t id);

  /// What was held back. The stream then starts a new text.
  std::string finish();

 private:
  const Tokenizer* tokenizer_;
  std::unique_ptr<Decoding> decoding_;
};

}  // namespace reel::text
