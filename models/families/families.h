#pragma once

#include <reel/models/seq2seq/family.h>

// The pretrained families that generate text. Each is one file, written on the public API as a user's would be.
namespace reel::families {

seq2seq::Family t5();
seq2seq::Family bart(const std::string& model_type);  ///< bart or marian
seq2seq::Family gpt2();
seq2seq::Family llama(const std::string& model_type);  ///< llama, qwen2 or qwen3

}  // namespace reel::families
