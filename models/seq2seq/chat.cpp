#include <reel/core/creation.h>
#include <reel/models/search/beam_search.h>
#include <reel/models/search/sampling.h>
#include <reel/models/seq2seq/chat.h>
#include <reel/models/seq2seq/internal/framing.h>
#include <reel/models/text/lines.h>
#include <reel/models/text/stream.h>

#include <algorithm>

namespace reel::seq2seq {
namespace {

void check_turn(const std::string& text) {
  if (text.size() > max_split_bytes) throw Error("the text has over {} bytes", max_split_bytes);
  if (const std::string_view fault = text::fault_in(text); !fault.empty()) throw Error("{}", fault);
}

}  // namespace

Chat::Chat(const Translator& translator, const ChatOptions& options)
    : framing_(*translator.framing_),
      model_(translator.model<LanguageModel>()),
      options_(options),
      seeds_(options.seed) {
  if (options.max_length < 0) throw Error("max_length cannot be {}", options.max_length);
  const TranslateOptions filled = framing_.filled_in({.search = options.search, .sample = options.sample});
  options_.search = filled.search;
  options_.sample = filled.sample;
  options_.search.beam.set_default(1);
  if (options.system) {
    check_turn(*options.system);
    turns_.push_back({"system", *options.system});
  }
  std::vector<text::Turn> trial = turns_;
  trial.push_back({"user", "Hello"});
  framing_.render(trial);  // so that a template that is missing, or takes no system turn, shows at once
}

Answer Chat::reply(const std::string& text, const AnswerCallbacks& callbacks) {
  check_turn(text);
  Answer answer;
  std::vector<text::Turn> turns = turns_;
  turns.push_back({"user", framing_.with_prefix(framing_.parts.prefix, text)});
  const Ids prompt = fit_into_context(turns, answer.dropped_turns);
  if (answer.dropped_turns > 0 && callbacks.on_dropped) callbacks.on_dropped(answer.dropped_turns);

  search::Hypothesis found;
  try {
    answer.read_tokens = read(prompt);
    found = generate(prompt, callbacks);
  } catch (...) {
    cache_ = {};  // some layers may have taken a step that others have not
    cached_.clear();
    throw;
  }
  answer.text = framing_.decode(found.ids);
  answer.cut = found.cut;
  turns.push_back({"assistant", answer.text});
  turns_ = std::move(turns);
  return answer;
}

/// Drops the oldest turns, but for the system's and the newest, until there is room for an answer. Returns the prompt.
Chat::Ids Chat::fit_into_context(std::vector<text::Turn>& turns, int64_t& dropped_turns) const {
  constexpr int64_t contexts_per_answer = 4;
  const bool has_stated_context = options_.max_length == 0 && framing_.generation;
  const int64_t context =
      std::min(framing_.limits.positions, has_stated_context ? framing_.generation->most_with_prompt() : INT64_MAX);
  const int64_t room = std::min(options_.max_length > 0 ? options_.max_length : context, context / contexts_per_answer);
  const auto first = static_cast<ptrdiff_t>(options_.system ? 1 : 0);
  const auto prompt_of = [&] { return framing_.parts.source->encode(framing_.render(turns)); };
  Ids prompt = prompt_of();

  // After a drop, all the rest has to be read again. So it drops enough for the next few turns too.
  const int64_t most = context - (std::ssize(prompt) > context - room ? 2 * room : room);
  while (std::ssize(prompt) > most && std::ssize(turns) > first + 1) {
    turns.erase(turns.begin() + first, turns.begin() + first + 2);
    ++dropped_turns;
    prompt = prompt_of();
  }
  if (prompt.empty() || std::ssize(prompt) >= context) {
    throw Error("the turn comes to {} tokens, and the model's context holds {} with the answer", prompt.size(),
                context);
  }
  return prompt;
}

/// Has the cache hold all of the prompt but its last token. Returns how many tokens that took.
int64_t Chat::read(const Ids& prompt) {
  // A template may rewrite earlier turns, and an answer may be cut into other tokens than the model wrote it in.
  const auto unread = std::mismatch(prompt.begin(), prompt.end() - 1, cached_.begin(), cached_.end()).first;
  cache_.truncate(unread - prompt.begin());
  cached_.assign(prompt.begin(), prompt.end() - 1);
  const Ids ids(unread, prompt.end() - 1);
  const NoGrad no_grad;
  const Evaluation evaluation;
  if (!ids.empty()) model_->decode(tensor(ids, {1, std::ssize(ids)}), cache_, nullptr);
  return std::ssize(ids);
}

search::Hypothesis Chat::generate(const Ids& prompt, const AnswerCallbacks& callbacks) {
  search::Request request = framing_.request();
  search::Sentence& sentence = request.sentences.emplace_back(framing_.sentence_for(prompt));
  if (options_.max_length > 0) sentence.max_length = std::min(options_.max_length, framing_.room_after(prompt));
  sentence.seed = seeds_();

  text::TextStream stream(*framing_.parts.target);
  const auto show = [&](const std::string& text) {
    return !callbacks.on_text || text.empty() || callbacks.on_text(text);
  };
  request.on_token = [&](int64_t, int64_t token) {
    return token >= framing_.parts.target->size() || show(stream.add(token));
  };
  const auto step = [&](const Tensor& tokens, bool) {
    cached_.push_back(tokens.item<int64_t>());
    return model_->step(cache_, tokens);
  };
  const search::Decoder decoder = search::Decoder::of_steps(step, {});  // one row is never reordered
  search::Hypothesis found = options_.sample ? search::sample(decoder, request, options_.search)[0]
                                             : search::beam_search(decoder, request, options_.search)[0].at(0);
  show(stream.finish());
  return found;
}

}  // namespace reel::seq2seq
