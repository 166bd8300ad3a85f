#include <reel/models/text/stream.h>

namespace reel::text {

TextStream::TextStream(const Tokenizer& tokenizer) : tokenizer_(&tokenizer), decoding_(tokenizer.decoding()) {}

std::string TextStream::add(int64_t id) { return decoding_->add(id); }

std::string TextStream::finish() {
  std::string rest = decoding_->finish();
  decoding_ = tokenizer_->decoding();
  return rest;
}

}  // namespace reel::text
