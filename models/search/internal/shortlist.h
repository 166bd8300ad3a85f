#pragma once

#include <reel/models/search/internal/rules.h>

namespace reel::search {

/// A row of one step of beam search, and a token to follow it.
struct Extension {
  int64_t row;
  int64_t token;
  double total;  ///< the log-probability of the whole hypothesis
};

/// Finds each sentence's best extensions among the likeliest few tokens after each row. A row's list is lengthened only
/// while its last entry is among the best, so the work grows with the beam, and not with its square.
class Shortlist {
 public:
  /// `rows` are as the last step made them, `group` for each sentence, and `barred` has an entry for each. It finds
  /// `count` for a sentence, and keeps references to the first two.
  Shortlist(const Prediction& prediction, const std::vector<Extension>& rows, std::vector<Ids> barred, int64_t group,
            int64_t count);

  /// Best first. Of equals, that of the earlier row comes first.
  std::vector<Extension> best(int64_t sentence) const;

 private:
  struct List {
    std::vector<Extension> allowed;
    double last_total = 0;  ///< no token that is not listed has more
  };

  void list_tokens(const Ids& rows, int64_t width);
  Ids rows_to_lengthen() const;

  const Prediction& prediction_;
  const std::vector<Extension>& rows_;
  std::vector<Ids> barred_;
  int64_t group_;
  int64_t count_;
  std::vector<List> lists_;
};

}  // namespace reel::search
