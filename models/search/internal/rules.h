#pragma once

#include <reel/models/search/decoding.h>

#include <limits>

// What holds for every kind of decoding.
namespace reel::search {

inline constexpr double impossible = -std::numeric_limits<double>::infinity();

void check(const Request& request, const Options& options);

/// One step of the model, checked. The attention is there only if the options need it.
Prediction predict(const detail::Decoder& decoder, const std::vector<int64_t>& tokens, const Options& options);

/// Throws at a NaN.
std::vector<double> log_probs_in(const Tensor& x);

/// The tokens that would complete an n-gram that `ids` already has.
std::vector<int64_t> repeating_tokens(const std::vector<int64_t>& ids, int64_t n);

/// The score without its coverage term, which can only lower it.
double normalized(double log_prob, int64_t length, const Options& options);

/// `ids` may close with the end token. `attention` has a row for each of them, or none at all.
Hypothesis finished(std::vector<int64_t> ids, double log_prob, const std::vector<Tensor>& attention, bool has_end,
                    const Sentence& sentence, const Options& options);

}  // namespace reel::search
