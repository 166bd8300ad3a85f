#pragma once

#include <reel/models/search/decoding.h>

namespace reel::search {
namespace detail {

std::vector<std::vector<Hypothesis>> beam_search(const Decoder& decoder, const Request& request,
                                                 const Options& options);

}  // namespace detail

/// The best outputs for each sentence of `source`, best first; fewer than `n_best` only if no more are possible. A
/// sentence stops by itself: at its greatest length, or once no open hypothesis could enter its list.
template <class Model, class Source>
std::vector<std::vector<Hypothesis>> beam_search(const Model& model, const Source& source, const Request& request,
                                                 const Options& options = {}) {
  return detail::beam_search({model, source}, request, options);
}

}  // namespace reel::search
