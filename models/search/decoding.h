#pragma once

#include <reel/core/mode.h>
#include <reel/core/tape.h>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

// What beam search, sampling and forced decoding share. They see a model through three calls, and the state is the
// model's own type:
//
//     State encode(const Source& source) const;                    // one row for each sentence
//     Prediction step(State& state, const Tensor& tokens) const;   // tokens [rows]: the last of each row
//     State reorder(const State& state, const Selection& selection) const;   // or takes the state by value
namespace reel::search {

struct Prediction {
  Tensor log_probs;     ///< [rows, tokens]
  Tensor attention{};   ///< [rows, positions], or left out
  bool logits = false;  ///< `log_probs` still lack their log-softmax, which search then does together with its top-k
};

/// The rows that go on. They are grouped by sentence, with as many for each. A model may simply take `rows` of all that
/// it holds, or keep one copy of what a sentence's rows share, and take `sentences` of that.
struct Selection {
  Tensor rows;       ///< [new rows]: the row that each continues
  Tensor sentences;  ///< [new sentences]: their places among the sentences so far; undefined if they all go on
};

struct Sentence {
  int64_t max_length = 100;        ///< of its output, the end token included
  int64_t positions = 0;           ///< how many columns of the attention are its own, before padding; 0 for all
  std::optional<uint64_t> seed{};  ///< of its sample; by default its place among the sentences
};

/// What the model's side knows: an entry for each sentence of the source, and the special tokens.
struct Request {
  std::vector<Sentence> sentences;
  int64_t start = -1;  ///< these two must be given
  int64_t end = -1;
  std::vector<int64_t> banned{};  ///< tokens never to choose

  /// In beam search, an output that is stopped while it repeats itself displaces none that has ended. A loop's tokens
  /// are so likely that it would otherwise often win.
  bool shuns_loops = false;
};

/// What the user chooses.
struct Options {
  int64_t beam = 5;    ///< 1 is greedy search
  int64_t n_best = 1;  ///< outputs for each sentence; beam search widens its beam to as many

  // score = log_prob / length^length_penalty + coverage_penalty * sum_j log(min(1, attention that position j got)).
  // The second term is from Wu et al. 2016; a position counts as having got at least 1e-6.
  double length_penalty = 1;
  double coverage_penalty = 0;

  int64_t no_repeat_ngram = 0;  ///< no run of as many tokens comes twice in an output; 0 allows any
  bool attention = false;       ///< whether to return it

  // For sampling, in the order that they act. Beam search refuses them.
  double temperature = 1;
  int64_t top_k = 0;  ///< keeps as many of the likeliest tokens; 0 keeps all
  double top_p = 1;   ///< keeps the fewest of them that have this much of the probability
};

struct Hypothesis {
  std::vector<int64_t> ids;  ///< without the start and end tokens
  double score = 0;
  double log_prob = 0;  ///< the model's own, of the ids and the end token
  int64_t length = 0;   ///< those tokens' number; an output that reached its limit has no end token
  Tensor attention{};   ///< [ids, positions]
};

namespace detail {

/// A model and its state, with their types erased.
struct Decoder {
  template <class Model, class Source>
  Decoder(const Model& model, const Source& source) {
    const auto state = std::make_shared<decltype(model.encode(source))>(model.encode(source));
    step = [&model, state](const Tensor& tokens) { return model.step(*state, tokens); };
    reorder = [&model, state](const Selection& selection) { *state = model.reorder(std::move(*state), selection); };
  }

  NoGrad no_grad;
  Evaluation evaluation;
  std::function<Prediction(const Tensor&)> step;
  std::function<void(const Selection&)> reorder;
};

}  // namespace detail
}  // namespace reel::search
