#pragma once

#include <reel/core/mode.h>
#include <reel/core/tape.h>

#include <functional>
#include <vector>

// Search sees a model through three calls, and the state is the model's own type:
//
//     State encode(const Source& source) const;                    // one row for each sentence
//     Prediction step(State& state, const Tensor& tokens) const;   // tokens [rows]: the last of each row
//     State reorder(const State& state, const Selection& selection) const;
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

struct BeamOptions {
  int64_t beam = 5;  ///< 1 is greedy search
  int64_t start = 2;
  int64_t end = 3;
  std::vector<int64_t> banned{};  ///< tokens never to choose
  bool attention = false;         ///< whether to return it
};

struct Hypothesis {
  std::vector<int64_t> ids;  ///< without the start and end tokens
  double score = 0;          ///< the mean log-probability of its tokens, the end token included
  Tensor attention;          ///< [ids, positions]
};

namespace detail {

std::vector<Hypothesis> beam_search(const std::function<Prediction(const Tensor&)>& step,
                                    const std::function<void(const Selection&)>& reorder,
                                    const std::vector<int64_t>& max_lengths, const BeamOptions& options);

}  // namespace detail

/// The best output for each sentence of `source`. A sentence stops by itself: after `max_lengths[i]` tokens, or once no
/// open hypothesis could beat its best.
template <class Model, class Source>
std::vector<Hypothesis> beam_search(const Model& model, const Source& source, const std::vector<int64_t>& max_lengths,
                                    const BeamOptions& options = {}) {
  const NoGrad no_grad;
  const Evaluation evaluation;
  auto state = model.encode(source);
  return detail::beam_search([&](const Tensor& tokens) { return model.step(state, tokens); },
                             [&](const Selection& selection) { state = model.reorder(state, selection); }, max_lengths,
                             options);
}

}  // namespace reel::search
