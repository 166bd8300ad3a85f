#pragma once

#include <reel/models/seq2seq/internal/framing.h>
#include <reel/models/text/internal/spool.h>

namespace reel::seq2seq {

/// Some of a corpus's pairs.
struct Subset {
  const text::Corpus& corpus;
  Ids positions;

  int64_t size() const { return std::ssize(positions); }
  text::Pair operator[](int64_t i) const { return corpus[positions[i]]; }

  /// A language model reads and writes line breaks.
  text::Pair for_model(int64_t i, const Framing& framing) const {
    return framing.continues ? corpus.with_line_breaks(positions[i]) : (*this)[i];
  }

  text::Lines side(std::string text::Pair::*member) const {
    return {size(), [this, member](int64_t i) { return (*this)[i].*member; }};
  }
};

Subset all_of(const text::Corpus& corpus);

struct Split {
  Subset train, dev;
};

/// `sources` is `TrainOptions::dev_size`. Those chosen depend on their text alone, whatever its letter case.
Split split_by_source(const text::Corpus& corpus, std::optional<int64_t> sources);

/// Whether these sources were chosen by `split_by_source`, beyond a reasonable doubt.
bool were_split_off(const std::vector<std::string>& sources);

struct Batching {
  optim::BatchSize size;
  int64_t most_tokens = 0;  ///< a batch of long pairs is cut into parts of at most so many; 0 cuts none
};

struct Batch {
  optim::Sequences source, target;
  double tokens = 0;  ///< to predict
};

/// Pairs as ids, without those past the model's limits.
class Examples {
 public:
  Examples(const Subset& pairs, const Framing& framing);

  int64_t size() const { return ids_.size(); }

  /// The positions in each batch. With a generator, the batches differ from epoch to epoch.
  std::vector<Ids> groups(const Batching& batching, Generator* generator) const;

  /// As `Model::loss` takes them.
  Batch batch(const Ids& group) const;

  /// Enough for 999 pairs in 1,000, and at least 2.
  double length_ratio() const;

  /// In tokens: half as many again as the longest source has, and at least 64.
  int64_t longest_sentence() const;

  struct Coverage {
    int64_t tokens = 0;
    int64_t unknown = 0;
    int64_t first_unknown = -1;  ///< the position of its pair
  };

  Coverage sources, targets;
  int64_t first_dropped = -1;
  uint64_t checksum = 0;  ///< of all the ids

 private:
  struct Lengths {
    int32_t source;
    int32_t target;
  };

  std::vector<Ids> with_long_batches_cut(const std::vector<Ids>& batches, int64_t most_tokens) const;

  int64_t most_source_tokens_;
  text::Spool ids_;  // of 32 bits
  std::vector<Lengths> lengths_;
};

}  // namespace reel::seq2seq
