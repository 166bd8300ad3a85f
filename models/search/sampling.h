#pragma once

#include <reel/models/search/decoding.h>

// Following one path for each sentence: drawn at random, or given.
namespace reel::search {

/// One output for each sentence, drawn by that sentence's seed alone.
std::vector<Hypothesis> sample(const Decoder& decoder, const Request& request, const Options& options = {});

template <class Model, class Source>
std::vector<Hypothesis> sample(const Model& model, const Source& source, const Request& request,
                               const Options& options = {}) {
  return sample(Decoder(model, source), request, options);
}

/// Scores each target, followed by the first end token if there is one. No limit, ban, prefix or repetition penalty
/// applies.
std::vector<Hypothesis> force(const Decoder& decoder, const Request& request,
                              const std::vector<std::vector<int64_t>>& targets, const Options& options = {});

template <class Model, class Source>
std::vector<Hypothesis> force(const Model& model, const Source& source, const Request& request,
                              const std::vector<std::vector<int64_t>>& targets, const Options& options = {}) {
  return force(Decoder(model, source), request, targets, options);
}

}  // namespace reel::search
