#pragma once

#include <reel/models/seq2seq/translator.h>
#include <reel/models/text/chat_template.h>

namespace reel::seq2seq {

/// What is left unset follows the model's generation settings, but that there is no beam.
struct ChatOptions {
  std::optional<std::string> system{};  ///< the system turn. Without one, the template may put in its own
  search::Options search{};
  Stated<bool> sample{};
  uint64_t seed = 1;
  int64_t max_length = 0;  ///< of an answer, in tokens; by default as the generation settings and the context allow
};

struct Answer {
  std::string text;
  bool cut = false;           ///< it was stopped before the model ended it
  int64_t dropped_turns = 0;  ///< the oldest of the user's turns that were dropped for it, each with its answer
  int64_t read_tokens = 0;    ///< that the model had to read for it; the cache held the others
};

struct AnswerCallbacks {
  /// Gets the answer piece by piece, each of whole characters, and returns false to stop it.
  std::function<bool(std::string_view)> on_text{};

  /// Comes before any text, if turns had to be dropped to fit the model's context.
  std::function<void(int64_t dropped_turns)> on_dropped{};
};

/// A conversation with a language model that has a chat template. The keys and values stay from turn to turn.
class Chat {
 public:
  /// It keeps a reference to the translator.
  explicit Chat(const Translator& translator, const ChatOptions& options = {});

  /// If it throws, as for a text that cannot fit the context by itself, the conversation stays as it was.
  Answer reply(const std::string& text, const AnswerCallbacks& callbacks = {});

  /// Those that the model still sees.
  const std::vector<text::Turn>& turns() const { return turns_; }

 private:
  using Ids = std::vector<int64_t>;

  Ids fit_into_context(std::vector<text::Turn>& turns, int64_t& dropped_turns) const;
  int64_t read(const Ids& prompt);
  search::Hypothesis generate(const Ids& prompt, const AnswerCallbacks& callbacks);

  const detail::Framing& framing_;
  const LanguageModel* model_;
  ChatOptions options_;
  Generator seeds_;
  std::vector<text::Turn> turns_;
  nn::TransformerCache cache_;
  Ids cached_;  // the tokens that the cache holds
};

}  // namespace reel::seq2seq
