#include <reel/models/search/beam_search.h>
#include <reel/models/search/sampling.h>
#include <reel/models/seq2seq/internal/alignment.h>
#include <reel/models/seq2seq/internal/searcher.h>
#include <reel/models/text/internal/unicode.h>
#include <reel/models/text/lines.h>

namespace reel::seq2seq {
namespace {

/// What the search of one batch may take. A source that needs more is a batch by itself.
constexpr int64_t most_batch_bytes = 512 << 20;

/// An output may have so many tokens beyond `Parts::length_ratio` times those of its source.
constexpr double spare_tokens = 10;

/// A pretrained model that is stopped tries again with so many times the length. To start with the greatest would make
/// every search slow, as a beam goes on for as long as a longer output could win.
constexpr int64_t lengthening = 3;

/// The same for greedy search or sampling under generation settings, whose limit may be a long context. A batch for
/// that would be small, to fit the memory.
constexpr int64_t first_generated_length = 256;

}  // namespace

Searcher::Searcher(const Framing& framing, const Model& model, const TranslateOptions& options)
    : framing_(framing), parts_(framing.parts), model_(model), options_(framing.filled_in(options)) {
  const int64_t most = framing.limits.positions - 1;
  for (int64_t length : {options.max_length, options.min_length.value_or(0)}) {
    if (length >= 0 && length <= most) continue;
    throw Error("max_length and min_length must be from 0 to {}, not {}", most, length);
  }
  if (options.batch < 1) throw Error("batch must be positive, not {}", options.batch);
  if (options.prefix && !text::is_utf8(*options.prefix)) throw Error("the prefix is not UTF-8");
  if (options.target_prefix.empty()) return;
  if (!text::is_utf8(options.target_prefix)) throw Error("the target prefix is not UTF-8");

  // A token carries the space before it, so a prefix that ended in one would lead the model astray.
  const std::string prefix = options.target_prefix.substr(0, options.target_prefix.find_last_not_of(' ') + 1);
  target_prefix_ = framing.frame_target(parts_.target->encode(framing.target_text(prefix)));
  target_prefix_.pop_back();
  if (std::ranges::count(target_prefix_, parts_.target->controls().unknown) > 0) {
    throw Error("the model has no tokens for some of the target prefix");
  }
  if (std::ssize(target_prefix_) >= most) throw Error("the target prefix leaves no room within {} tokens", most);
}

std::vector<Searcher::Jobs> Searcher::batches_of(const Jobs& jobs, int64_t rows_per_job) const {
  Ids bytes;
  for (const Job* job : jobs) {
    const SearchSize size{std::ssize(job->source->ids), job->max_length, rows_per_job, parts_.target->size()};
    bytes.push_back(model_.search_memory(size) * element_size(DType::f32));
  }
  std::vector<Jobs> batches;
  for (const Ids& places : optim::batches_by_length(bytes, {.rows = options_.batch, .tokens = most_batch_bytes})) {
    Jobs& batch = batches.emplace_back();
    for (int64_t place : places) batch.push_back(jobs[place]);
  }
  return batches;
}

/// The user's, if it has one.
Ids Searcher::prefix_of(const Job& job) const { return job.starts_line ? target_prefix_ : Ids(); }

search::Request Searcher::request_for(const Jobs& batch) const {
  search::Request request = framing_.request();
  if (!may_write_unknown()) request.banned.push_back(parts_.target->controls().unknown);
  for (const Job* job : batch) {
    search::Sentence& sentence = request.sentences.emplace_back(framing_.sentence_for(job->source->ids));
    sentence.max_length = job->max_length;
    sentence.seed = job->seed;
    sentence.min_length = options_.min_length.value_or(sentence.min_length);
    if (!prefix_of(*job).empty()) sentence.prefix = prefix_of(*job);
  }
  return request;
}

Sequences Searcher::sources_of(const Jobs& batch) const {
  std::vector<Ids> rows;
  for (const Job* job : batch) rows.push_back(framing_.model_source(job->source->ids));
  return optim::pad_sequences(rows);
}

bool Searcher::copies_by_attention() const {
  return !options_.keep_unknown && parts_.target->rules().kind != text::Tokens::subword &&
         framing_.has_attention(model_);
}

/// A model of words or characters may write <unk> if the user asks for it, or if a source word can replace it. Reel's
/// own subwords never need it. A pretrained model always may, since it writes nonsense when <unk> is banned.
bool Searcher::may_write_unknown() const {
  if (parts_.target->is_pretrained()) return true;
  return parts_.target->rules().kind != text::Tokens::subword && (options_.keep_unknown || copies_by_attention());
}

/// The longest that an output may become, over all its tries.
int64_t Searcher::greatest_length(const Job& job) const {
  const Ids& source = job.source->ids;
  if (options_.max_length > 0) return std::min(options_.max_length, framing_.room_after(source));
  if (!parts_.target->is_pretrained()) return first_length(job);
  const int64_t least = options_.min_length.value_or(0) + std::ssize(prefix_of(job)) + 1;
  return std::min(std::max(framing_.sentence_for(source).max_length, least), framing_.room_after(source));
}

int64_t Searcher::first_length(const Job& job) const {
  const Ids& source = job.source->ids;
  if (framing_.generation) return options_.sample || options_.search.beam == 1 ? first_generated_length : INT64_MAX;
  if (options_.max_length > 0) return options_.max_length;
  const double usual = parts_.length_ratio * static_cast<double>(source.size()) + spare_tokens;
  const double given = static_cast<double>(options_.min_length.value_or(0) + std::ssize(prefix_of(job)));
  return static_cast<int64_t>(std::min(usual + given, static_cast<double>(framing_.room_after(source))));
}

void Searcher::translate(std::vector<Job>& jobs) const {
  Jobs pending;
  for (Job& job : jobs) {
    job.max_length = std::min(first_length(job), greatest_length(job));
    pending.push_back(&job);
  }
  const int64_t rows = options_.sample ? 1 : std::max<int64_t>({options_.search.beam, options_.search.n_best, 1});
  while (!pending.empty()) {
    for (const Jobs& batch : batches_of(pending, rows)) translate_batch(batch);
    std::erase_if(pending, [&](const Job* job) {
      return job->found.empty() || !job->found[0].cut || job->max_length == greatest_length(*job);
    });
    for (Job* job : pending) job->max_length = std::min(lengthening * job->max_length, greatest_length(*job));
  }
}

void Searcher::translate_batch(const Jobs& batch) const {
  search::Options search = options_.search;
  search.attention = search.attention || copies_by_attention();
  const search::Request request = request_for(batch);
  std::vector<std::vector<search::Hypothesis>> lists;
  if (options_.sample) {
    for (const auto& sample : search::sample(model_.start(sources_of(batch)), request, search)) {
      lists.push_back({sample});
    }
  } else {
    lists = search::beam_search(model_.start(sources_of(batch)), request, search);
  }
  for (size_t i = 0; i < batch.size(); ++i) {
    batch[i]->found.clear();
    for (const search::Hypothesis& found : lists[i]) batch[i]->found.push_back(in_words(found, *batch[i]->source));
  }
}

/// `attention` is [output, what the encoder read].
Alignment Searcher::alignment_of(const Source& source, const Ids& output, const Tensor& attention) const {
  const auto tokens_of = [](const Ids& ids, const text::Tokenizer& tokenizer) {
    std::vector<std::string> tokens;
    for (int64_t id : ids) tokens.push_back(id < tokenizer.size() ? tokenizer.token(id) : "");
    return tokens;
  };
  std::vector<std::string> target = tokens_of(output, *parts_.target);
  if (parts_.source->is_pretrained()) return {tokens_of(source.ids, *parts_.source), std::move(target), attention};
  return align(parts_.source->split(source.readable.text), std::move(target), attention, parts_);
}

Translation Searcher::in_words(const search::Hypothesis& found, const Source& source) const {
  const text::Tokenizer& target = *parts_.target;
  Translation translation{framing_.decode(found.ids), found.score, found.log_prob, found.length, found.cut};
  const int64_t unknown = target.controls().unknown;
  const bool copies = !options_.keep_unknown && std::ranges::count(found.ids, unknown) > 0;
  if (copies && target.is_pretrained()) {
    translation.text = with_unknown_copied(translation.text, target.token(unknown), source.readable.unknown);
    guess_letters(translation, source);
  }
  const bool copies_words = copies && copies_by_attention();
  if (found.attention.defined() && (copies_words || options_.search.attention)) {
    Alignment alignment = alignment_of(source, found.ids, found.attention);
    if (copies_words) translation.text.clear();
    for (int64_t i = 0; copies_words && i < std::ssize(found.ids); ++i) {
      if (found.ids[i] == unknown) alignment.target[i] = attended_word(alignment, i, parts_);
      if (i > 0 && target.rules().kind == text::Tokens::word) translation.text += ' ';
      translation.text += alignment.target[i];
    }
    if (options_.search.attention) translation.alignment = with_whole_characters(alignment);
  }
  for (char& c : translation.text) {
    const bool is_line_break = c == '\n' || c == '\r';
    if (c == '\0' || (is_line_break && !framing_.continues)) c = ' ';
  }
  return translation;
}

/// T5 writes "<unk>pfel" for "Äpfel", and "na<unk>ve" for "naïve". Each such mark becomes the letter that the model
/// finds likeliest there, and any other is dropped.
void Searcher::guess_letters(Translation& translation, const Source& source) const {
  constexpr size_t most_guesses = 8;  // an output with more is past saving
  const std::string mark = parts_.target->token(parts_.target->controls().unknown);
  std::string& output = translation.text;
  for (size_t at = output.find(mark); at != std::string::npos; at = output.find(mark, at)) {
    const std::string start = output.substr(0, at);
    const std::string rest = output.substr(at + mark.size());
    std::vector<StandIn> letters;
    if (translation.guessed.size() < most_guesses) letters = stand_ins_between(start, rest, *parts_.target);
    const auto with = [&](char32_t letter) { return fmt::format("{}{}{}", start, text::to_utf8({&letter, 1}), rest); };
    std::vector<Job> trials;
    trials.reserve(letters.size());
    for (const StandIn& letter : letters) {
      trials.push_back({.source = &source, .target = with(letter.scored)});
      if (encode_target(trials.back()).empty()) continue;
      trials.clear();  // the output is too long to score
      break;
    }
    score(trials);
    const auto best = std::ranges::max_element(trials, {}, [](const Job& trial) { return trial.found[0].log_prob; });
    output = trials.empty() ? start + rest : with(letters[best - trials.begin()].written);
    const size_t word = start.rfind(' ') + 1;  // or 0
    translation.guessed.push_back(output.substr(word, output.find(' ', at) - word));
  }
}

std::string Searcher::encode_target(Job& job) const {
  if (job.target.size() > text::max_line_bytes) return fmt::format("it has over {} bytes", text::max_line_bytes);
  if (const std::string_view fault = text::fault_in(job.target); !fault.empty()) return std::string(fault);
  job.target = text::trim(job.target);
  const Ids tokens = parts_.target->encode(framing_.target_text(job.target));
  const int64_t most = framing_.most_target_tokens(job.source->ids);
  if (std::ssize(tokens) > most) return fmt::format("it has over {} tokens", most);
  job.target_ids = framing_.frame_target(tokens);
  job.max_length = std::ssize(job.target_ids);
  const bool shares_table = parts_.source == parts_.target;
  if (shares_table && std::ranges::max(job.target_ids) >= framing_.limits.vocab) {
    return "the model lacks one of its tokens";
  }
  return {};
}

void Searcher::score(std::vector<Job>& jobs) const {
  Jobs all;
  for (Job& job : jobs) all.push_back(&job);
  for (const Jobs& batch : batches_of(all, 1)) {
    std::vector<Ids> targets;
    for (const Job* job : batch) targets.emplace_back(job->target_ids.begin(), job->target_ids.end() - 1);
    const search::Request request = request_for(batch);
    const auto scored = search::force(model_.start(sources_of(batch)), request, targets, options_.search);
    for (size_t i = 0; i < batch.size(); ++i) {
      Job& job = *batch[i];
      const search::Hypothesis& found = scored[i];
      job.found = {{job.target, found.score, found.log_prob, found.length}};
      if (!found.attention.defined()) continue;
      Alignment alignment = alignment_of(*job.source, found.ids, found.attention);
      if (!parts_.target->is_pretrained()) alignment.target = parts_.target->split(job.target);  // with unknown words
      job.found[0].alignment = with_whole_characters(alignment);
    }
  }
}

}  // namespace reel::seq2seq
