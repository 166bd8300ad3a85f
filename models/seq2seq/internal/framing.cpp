#include <reel/core/creation.h>
#include <reel/models/seq2seq/internal/framing.h>
#include <reel/models/seq2seq/internal/making.h>
#include <reel/models/text/unicode.h>

#include <algorithm>

namespace reel::seq2seq {
namespace {

std::optional<pretrained::Generation> generation_of(const Translator::Parts& parts) {
  if (!parts.config.is_pretrained() || !parts.config.family.follows_generation_settings) return {};
  return pretrained::Generation(parts.generation);
}

/// The tokenizer's own end comes first if the settings have it, since that is the one that closes a turn of a chat.
Ids ends_of(const std::optional<pretrained::Generation>& generation, int64_t own_end) {
  Ids ends = generation ? *generation->request.ends : Ids();
  if (ends.empty() && own_end >= 0) ends.push_back(own_end);
  const auto own = std::find(ends.begin(), ends.end(), own_end);
  if (own != ends.end() && !(generation && generation->request.forces_end)) std::iter_swap(ends.begin(), own);
  return ends;
}

}  // namespace

Framing::Framing(Translator::Parts given, const Model& model)
    : parts(std::move(given)),
      limits(model.limits()),
      continues(is_language_model(model)),
      generation(generation_of(parts)),
      start_(parts.generation.get("decoder_start_token_id", parts.target->controls().start)),
      ends_(ends_of(generation, parts.target->controls().end)) {
  if (!continues && start_ < 0) throw Error("it has no decoder_start_token_id");
  if (!continues || parts.source->chat_template().empty()) return;
  chat_template_.emplace(parts.source->chat_template(), parts.source->special_tokens());
}

std::string Framing::with_prefix(const std::string& prefix, const std::string& source) const {
  if (prefix.empty() || source.empty()) return source;
  const bool has_space = prefix.ends_with(' ') || (continues && prefix.ends_with('\n'));
  return prefix + (has_space ? "" : " ") + source;
}

std::string Framing::with_own_spaces(const std::string& source) const {
  return parts.fold_spaces ? text::fold_spaces(source) : source;
}

std::string Framing::render(const std::vector<text::Turn>& turns) const {
  if (!chat_template_) throw Error("the model has no chat template; `translate` has it continue or translate a text");
  return chat_template_->render(turns);
}

std::string Framing::source_text(const std::string& source) const {
  if (!chat_template_) return source;
  return render({{"user", source}});
}

Ids Framing::frame_source(Ids tokens) const {
  if (parts.reverse_source) std::ranges::reverse(tokens);
  Ids framed = chat_template_ ? std::move(tokens) : parts.source->frame(tokens).ids;  // a template writes its own
  if (framed.empty()) framed.push_back(std::max<int64_t>(start_, 0));                 // a model needs one token
  return framed;
}

Ids Framing::model_source(Ids framed) const {
  if (continues) framed.pop_back();
  return framed;
}

int64_t Framing::start_after(const Ids& framed) const { return continues ? framed.back() : start_; }

std::string Framing::target_text(const std::string& target) const {
  // A tokenizer that puts a space before its text, as Llama 2's does, would make two of it.
  const bool follows_text = continues && !chat_template_ && parts.target->is_pretrained() && !target.empty();
  if (!follows_text) return target;
  const Ids plain = parts.target->encode(target);
  return !plain.empty() && parts.target->token(plain[0]).starts_with(' ') ? target : ' ' + target;
}

Ids Framing::frame_target(const Ids& tokens) const {
  Ids framed = continues ? tokens : parts.target->frame(tokens).ids;
  if (ends_.empty()) throw Error("the model has no end token, which a target needs");
  if (continues || framed.empty() || framed.back() != ends_[0]) framed.push_back(ends_[0]);
  return framed;
}

std::string Framing::decode(Ids ids) const {
  std::erase_if(ids, [&](int64_t id) { return id >= parts.target->size(); });  // a table may have spare rows
  std::string text = parts.target->decode(ids);
  if (parts.trims_outputs && text.starts_with(' ')) text.erase(0, 1);
  return text;
}

int64_t Framing::most_source_tokens() const {
  const int64_t special = chat_template_ ? 0 : std::ssize(parts.source->frame({}).ids);
  return limits.positions - special - (continues ? 1 : 0);
}

int64_t Framing::most_target_tokens(const Ids& framed_source) const {
  return room_after(framed_source) - std::ssize(frame_target({}));
}

int64_t Framing::room_after(const Ids& framed_source) const {
  return limits.positions - (continues ? std::ssize(framed_source) : 0);
}

TranslateOptions Framing::filled_in(TranslateOptions options) const {
  if (!generation) return options;
  options.sample.set_default(generation->samples && !options.search.beam.is_stated);
  generation->fill_in(options.search, options.sample);
  if (options.sample && !options.sample.is_stated && options.search.beam > 1) {
    throw Error(
        "the model's generation settings have do_sample with num_beams, which Reel lacks; give --beam or --sample");
  }
  return options;
}

search::Request Framing::request() const {
  const text::Controls& controls = parts.target->controls();
  search::Request request = generation ? generation->request : search::Request{};
  request.start = start_;
  request.ends = ends_;
  if (generation) return request;
  for (int64_t token : {controls.pad, controls.start}) {
    if (std::ranges::count(ends_, token) == 0) request.banned.push_back(token);
  }
  request.shuns_loops = parts.target->is_pretrained();  // which would be run on to its limit
  return request;
}

search::Sentence Framing::sentence_for(const Ids& framed_source) const {
  search::Sentence sentence{.max_length = INT64_MAX};
  if (generation) {
    sentence = generation->sentence_after(continues ? framed_source : Ids{start_});
  } else if (continues) {
    sentence.prompt = {framed_source.back()};  // a target may well repeat its source
  }
  sentence.max_length = std::min(sentence.max_length, room_after(framed_source));
  sentence.positions = std::ssize(framed_source);
  return sentence;
}

bool Framing::has_attention(const Model& model) const {
  std::call_once(has_tried_attention_, [&] {
    const Ids source = frame_source({});
    const search::Decoder decoder = model.start(optim::pad_sequences({model_source(source)}));
    has_attention_ = decoder.step(tensor(Ids{start_after(source)}), true).attention.defined();
  });
  return has_attention_;
}

}  // namespace reel::seq2seq
