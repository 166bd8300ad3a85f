#pragma once

#include <reel/models/seq2seq/translator.h>

#include "workloads.h"

// The workloads on a decoder-only model from a folder.
namespace bench {

inline const std::vector<std::string> language_workloads{"lm-prompt", "lm-generate", "lm-generate-long", "lm-lora"};

/// Under adapters, with `checkpoints` of its layers if asked.
struct LoRAStep {
  int64_t rows = 4;
  int64_t length = 128;
  bool checkpoints = false;
};

Work language_work(const std::string& name, const std::string& folder, reel::Precision precision, LoRAStep step);

struct Divergence {
  double kl;        ///< from the f32 model's next-token distribution, in nats
  double same_top;  ///< the share of positions with the same likeliest token
};

/// Over the second halves of the text's first four chunks of 512 tokens, as llama-perplexity takes it.
Divergence divergence(const std::string& folder, reel::Precision precision, const std::string& text_path);

/// In GB/s, of all threads reading 256 MiB once.
double memory_bandwidth();

}  // namespace bench
