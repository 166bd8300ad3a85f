#pragma once

#include "testing.h"

/// Writes a made-up Hugging Face folder of a model that generates text, and returns its path. `kind` is llama, llama3,
/// qwen2, qwen3, gpt2, bart, marian or gated-t5. Its tokens are bytes. The first four have a chat template, and a
/// context of 96. llama-wide and gpt2-wide have weights that are large enough to be encoded.
std::string tiny_generator(const Scratch& scratch, const std::string& kind);

/// Replaces every `old` in a file, which must have one.
void edit_file(const std::string& path, const std::string& old, const std::string& with);
