#include <reel/models/text/internal/pipeline/pretrained.h>
#include <reel/models/text/internal/pipeline/tokenizer_classes.h>
#include <reel/models/text/internal/subwords.h>

namespace reel::text::pipeline {

Pretrained::Pretrained(TokenizerFiles files, const TokenizerSettings& settings, const Controls& controls)
    : Tokenizer({.controls = controls, .is_pretrained = true, .truncates_start = settings.truncates_start}),
      files_(std::move(files)),
      chat_template_(settings.chat_template),
      special_tokens_(settings.named_texts()) {}

bool Pretrained::is_silent(int64_t id) const {
  checked_id(*this, id);
  return id == controls().pad || id == controls().start || id == controls().end;
}

std::string Pretrained::decode(const Ids& ids) const {
  const std::unique_ptr<Decoding> stream = decoding();
  std::string text;
  for (const int64_t id : ids) text += stream->add(id);
  return text + stream->finish();
}

std::unique_ptr<Tokenizer> open(TokenizerFiles files) {
  if (files.class_name == marian_class) return open_marian(files);
  return open_pipeline(std::move(files));
}

}  // namespace reel::text::pipeline

namespace reel::text {

std::unique_ptr<Tokenizer> pretrained_tokenizer(const std::string& folder, Side side) try {
  return pipeline::open(pipeline::TokenizerFiles::read(folder, side));
} catch (const Error& error) {
  throw Error("the tokenizer in {} does not open: {}", folder, error.what());
}

bool has_target_tokenizer(const std::string& folder) try {
  return pipeline::TokenizerFiles::read(folder, Side::target).side == Side::target;
} catch (const Error& error) {
  throw Error("the tokenizer in {} does not open: {}", folder, error.what());
}

}  // namespace reel::text
