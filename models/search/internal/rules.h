#pragma once

#include <reel/models/search/decoding.h>

#include <limits>

// What holds for every kind of decoding.
namespace reel::search {

using Ids = std::vector<int64_t>;

inline constexpr double impossible = -std::numeric_limits<double>::infinity();

/// A request and its options, checked. It keeps references to both.
class Rules {
 public:
  Rules(const Request& request, const Options& options);

  /// What the first step gets.
  Ids first_tokens() const;

  bool is_end(int64_t token) const;

  /// The token that an output of `length` tokens must go on with, if there is one.
  std::optional<int64_t> given_token(const Sentence& sentence, int64_t length) const;

  /// Whether the next two calls look at the tokens of an output, and not only at their number.
  bool read_outputs() const;

  /// The tokens that may not follow an output of `length` tokens.
  Ids barred_after(const Sentence& sentence, int64_t length, const Ids& output) const;

  /// The tokens that the repetition penalty applies to.
  Ids penalized_after(const Sentence& sentence, const Ids& output) const;

  /// One step of the model, checked. The attention is there only if the options need it.
  Prediction predict(const Decoder& decoder, const Ids& tokens) const;

  /// Applies the repetition penalty, and renormalizes if that is asked for. The lists have an entry for each row.
  void adjust(Prediction& prediction, const std::vector<Ids>& penalized, const std::vector<Ids>& barred) const;

  /// The score without its coverage term, which can only lower it.
  double normalized(double log_prob, int64_t length) const;

  /// `ids` close with an end token if `has_end`. `attention` has a row for each of them, or none at all.
  Hypothesis finished(Ids ids, double log_prob, const std::vector<Tensor>& attention, bool has_end,
                      const Sentence& sentence) const;

  const Request& request;
  const Options& options;
  const Ids ends;
};

/// Throws at a NaN.
std::vector<double> log_probs_in(const Tensor& x);

/// The tokens that would complete an n-gram that `ids` already has.
Ids repeating_tokens(const Ids& ids, int64_t n);

}  // namespace reel::search
