#pragma once

#include <reel/models/pretrained/generation.h>
#include <reel/models/seq2seq/translator.h>
#include <reel/models/text/chat_template.h>

#include <mutex>

namespace reel::seq2seq {

using Ids = std::vector<int64_t>;

namespace detail {

/// How a model's texts become its ids, with the special tokens and the limits that it expects. Training and search both
/// go through it, so that they cannot disagree.
class Framing {
 public:
  Framing(Translator::Parts parts, const Model& model);

  /// A source with its prefix.
  std::string with_prefix(const std::string& prefix, const std::string& source) const;
  std::string with_own_spaces(const std::string& source) const;

  /// The text to tokenize for such a source: under a chat template, a conversation of that one turn.
  std::string source_text(const std::string& source) const;

  /// From those tokens: all that an encoder reads, or a language model's prompt.
  Ids frame_source(Ids tokens) const;

  /// What `Model::loss` and `Model::start` get of a framed source, and the token with which its target starts.
  Ids model_source(Ids framed) const;
  int64_t start_after(const Ids& framed) const;

  /// The text to tokenize for a target.
  std::string target_text(const std::string& target) const;

  /// From those tokens: all that the model is to write, with its end token.
  Ids frame_target(const Ids& tokens) const;

  /// An output's text.
  std::string decode(Ids ids) const;

  /// These count a text's own tokens.
  int64_t most_source_tokens() const;
  int64_t most_target_tokens(const Ids& framed_source) const;

  /// How many ids the model can write after a framed source, its end token included.
  int64_t room_after(const Ids& framed_source) const;

  /// The options, with what they leave unset taken from the generation settings.
  TranslateOptions filled_in(TranslateOptions options) const;

  /// The special tokens, with no sentences.
  search::Request request() const;

  /// For one output. Its `max_length` is the greatest that the model and its generation settings allow.
  search::Sentence sentence_for(const Ids& framed_source) const;

  /// The conversation as the model is to continue it. It throws if the model has no chat template.
  std::string render(const std::vector<text::Turn>& turns) const;

  bool has_attention(const Model& model) const;

  const Translator::Parts parts;
  const Limits limits;
  const bool continues;  ///< it is a `LanguageModel`
  const std::optional<pretrained::Generation> generation;

 private:
  std::optional<text::ChatTemplate> chat_template_;
  int64_t start_;
  Ids ends_;  // a target is trained to end with the first

  mutable std::once_flag has_tried_attention_;
  mutable bool has_attention_ = false;
};

}  // namespace detail

using detail::Framing;

}  // namespace reel::seq2seq
