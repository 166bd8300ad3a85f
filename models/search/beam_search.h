#pragma once

#include <reel/models/search/decoding.h>

namespace reel::search {

/// The best outputs for each sentence, best first; fewer than `n_best` only if no more are possible. Each sentence
/// stops by itself: at its greatest length, or as `Options::stopping` says.
std::vector<std::vector<Hypothesis>> beam_search(const Decoder& decoder, const Request& request,
                                                 const Options& options = {});

template <class Model, class Source>
std::vector<std::vector<Hypothesis>> beam_search(const Model& model, const Source& source, const Request& request,
                                                 const Options& options = {}) {
  return beam_search(Decoder(model, source), request, options);
}

}  // namespace reel::search
