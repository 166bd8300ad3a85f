#pragma once

#include <reel/models/search/decoding.h>

// Following one path for each sentence: drawn at random, or given.
namespace reel::search {
namespace detail {

std::vector<Hypothesis> sample(const Decoder& decoder, const Request& request, const Options& options);
std::vector<Hypothesis> force(const Decoder& decoder, const Request& request,
                              const std::vector<std::vector<int64_t>>& targets, const Options& options);

}  // namespace detail

/// One output for each sentence, drawn by that sentence's seed alone.
template <class Model, class Source>
std::vector<Hypothesis> sample(const Model& model, const Source& source, const Request& request,
                               const Options& options = {}) {
  return detail::sample({model, source}, request, options);
}

/// Scores each target, followed by the end token, as search would have. No limit or ban applies.
template <class Model, class Source>
std::vector<Hypothesis> force(const Model& model, const Source& source, const Request& request,
                              const std::vector<std::vector<int64_t>>& targets, const Options& options = {}) {
  return detail::force({model, source}, request, targets, options);
}

}  // namespace reel::search
