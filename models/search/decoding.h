#pragma once

#include <reel/core/mode.h>
#include <reel/core/stated.h>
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
//
// `step` may take a third argument, a bool that says whether the attention is wanted. A model with no state needs only
// one function: see `Decoder`.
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

/// One output to find.
struct Sentence {
  int64_t max_length = 100;        ///< of its output, the end token included
  int64_t positions = 0;           ///< how many columns of the attention are its own, before padding; 0 for all
  std::optional<uint64_t> seed{};  ///< of its sample; by default its place among the sentences

  /// What comes before the output. The model's `encode` reads all but its last token, which the first step gets in
  /// place of `Request::start`. It counts for the rules against repeats.
  std::vector<int64_t> prompt{};

  /// The output's first tokens. They count in its length, but are given, and so add nothing to its log-probability.
  std::vector<int64_t> prefix{};

  int64_t min_length = 0;  ///< no end token comes until the output has this many others
};

/// What the model's side knows: an entry for each sentence of the source, and the special tokens.
struct Request {
  std::vector<Sentence> sentences;
  int64_t start = -1;             ///< needed by a sentence with no prompt
  int64_t end = -1;               ///< needed unless there are `ends`
  std::vector<int64_t> banned{};  ///< tokens never to choose

  /// In beam search, an output that is stopped while it repeats itself displaces none that has ended. A loop's tokens
  /// are so likely that it would otherwise often win.
  bool shuns_loops = false;

  std::optional<std::vector<int64_t>> ends{};  ///< in place of `end`: any number of end tokens, or none
  bool forces_end = false;    ///< the last place within `max_length` goes to an end token, which is given like a prefix
  bool renormalizes = false;  ///< the probability of the tokens that may not come next is shared among the others

  /// Gets each token of an output as it is chosen, but for the end token, and returns false to stop that output. A beam
  /// of more than 1 refuses it, since no token is final until the search is over.
  std::function<bool(int64_t sentence, int64_t token)> on_token{};
};

/// When beam search has done with a sentence. All but the first are transformers' `early_stopping`. With those, an
/// output that ends gives up its place in the beam to the next best.
enum class Stopping {
  exact,      ///< no open output could still enter the `n_best`
  early,      ///< `beam` outputs have ended: its True
  heuristic,  ///< they have, and no open output would beat them if it ended now: its False
  never,      ///< they have, and no open output could beat them: its "never"
};

/// What the user chooses.
struct Options {
  Stated<int64_t> beam = Stated<int64_t>::by_default(5);  ///< 1 is greedy search
  int64_t n_best = 1;  ///< outputs for each sentence; beam search widens its beam to as many

  // score = log_prob / length^length_penalty + coverage_penalty * sum_j log(min(1, attention that position j got)).
  // The second term is from Wu et al. 2016; a position counts as having got at least 1e-6.
  Stated<double> length_penalty = Stated<double>::by_default(1);
  double coverage_penalty = 0;

  Stated<int64_t> no_repeat_ngram{};  ///< no run of as many tokens comes twice in an output; 0 allows any
  bool attention = false;             ///< whether to return it

  // For sampling, in the order that they act. Beam search refuses them.
  Stated<double> temperature = Stated<double>::by_default(1);
  Stated<int64_t> top_k{};                               ///< keeps as many of the likeliest tokens; 0 keeps all
  Stated<double> top_p = Stated<double>::by_default(1);  ///< keeps the fewest that have this much of the probability

  /// Above 1, it lowers the score of each token that has come before (Keskar et al. 2019): a positive one is divided by
  /// it, and a negative one multiplied.
  Stated<double> repetition_penalty = Stated<double>::by_default(1);

  Stated<Stopping> stopping{};
};

struct Hypothesis {
  std::vector<int64_t> ids;  ///< without the start and end tokens
  double score = 0;
  double log_prob = 0;  ///< of the ids and the end token: the model's own, but for a penalty or renormalizing
  int64_t length = 0;  ///< those tokens' number; an output that reached its limit has no end token, unless it is forced
  Tensor attention{};  ///< [ids, positions]
  bool cut = false;    ///< it was stopped before the model ended it
};

/// A model and its state, with their types erased. While it lives, its thread records no gradients.
class Decoder {
  NoGrad no_grad_;
  Evaluation evaluation_;

 public:
  using Step = std::function<Prediction(const Tensor& tokens, bool wants_attention)>;
  using Reorder = std::function<void(const Selection&)>;

  /// Gives the next token's scores after each row. It gets the sentence of each row, and the row's tokens so far.
  using NextScores =
      std::function<Prediction(const std::vector<int64_t>& sentences, const std::vector<std::vector<int64_t>>& rows)>;

  /// It keeps a reference to the model.
  template <class Model, class Source>
  Decoder(const Model& model, const Source& source) {
    const auto state = std::make_shared<decltype(model.encode(source))>(model.encode(source));
    step = [&model, state](const Tensor& tokens, [[maybe_unused]] bool wants_attention) {
      if constexpr (requires { model.step(*state, tokens, wants_attention); }) {
        return model.step(*state, tokens, wants_attention);
      } else {
        return model.step(*state, tokens);
      }
    };
    reorder = [&model, state](const Selection& selection) { *state = model.reorder(std::move(*state), selection); };
  }

  /// For a model that keeps no state, and reads each row whole at every step. A row starts with its sentence's prompt,
  /// or with the start token.
  static Decoder uncached(const Request& request, NextScores next_scores);

  /// For a caller that holds the state itself.
  static Decoder of_steps(Step step, Reorder reorder);

  Step step;
  Reorder reorder;

 private:
  struct Calls {
    Step step;
    Reorder reorder;
  };

  explicit Decoder(Calls calls) : step(std::move(calls.step)), reorder(std::move(calls.reorder)) {}
};

}  // namespace reel::search
