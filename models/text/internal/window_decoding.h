#pragma once

#include <reel/models/text/tokenizer.h>

namespace reel::text {

/// Streams any tokenizer, by decoding the last few ids and giving the text that is new.
class WindowDecoding : public Decoding {
 public:
  explicit WindowDecoding(const Tokenizer& tokenizer) : tokenizer_(tokenizer) {}

  std::string add(int64_t id) override;
  std::string finish() override;

 private:
  std::string window_text() const;

  const Tokenizer& tokenizer_;
  std::vector<int64_t> window_;
  size_t given_ = 0;  // bytes of the window's text
};

}  // namespace reel::text
