#pragma once

#include <reel/models/text/internal/pipeline/tokenizer_settings.h>

namespace reel::text::pipeline {

/// What the pipeline shares with Marian's tokenizer: the files, and decoding as a stream.
class Pretrained : public Tokenizer {
 public:
  std::string decode(const Ids& ids) const final;
  std::string serialize() const final { return files_.serialize(); }
  const std::map<std::string, std::string>& files() const final { return files_.bytes; }
  std::string chat_template() const final { return chat_template_; }
  std::map<std::string, std::string> special_tokens() const final { return special_tokens_; }

  /// Whether `decode` leaves this id out. Throws if it is out of range.
  bool is_silent(int64_t id) const;

 protected:
  Pretrained(TokenizerFiles files, const TokenizerSettings& settings, const Controls& controls);

 private:
  TokenizerFiles files_;
  std::string chat_template_;
  std::map<std::string, std::string> special_tokens_;
};

std::unique_ptr<Tokenizer> open(TokenizerFiles files);
std::unique_ptr<Tokenizer> open_pipeline(TokenizerFiles files);
std::unique_ptr<Tokenizer> open_marian(const TokenizerFiles& files);

/// From what follows the first line of a pretrained tokenizer in format version 1.
TokenizerFiles from_version_1(std::string_view bytes);

}  // namespace reel::text::pipeline
