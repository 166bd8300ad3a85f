#include <reel/models/search/beam_search.h>
#include <reel/models/search/sampling.h>
#include <reel/models/seq2seq/internal/alignment.h>
#include <reel/models/seq2seq/internal/config.h>
#include <reel/models/seq2seq/internal/searcher.h>
#include <reel/models/text/internal/unicode.h>

namespace reel::seq2seq {
namespace {

/// What the search of one batch may take. A source that needs more is a batch by itself.
constexpr int64_t most_batch_bytes = 512 << 20;

/// An output may have so many tokens beyond `Parts::length_ratio` times those of its source.
constexpr double spare_tokens = 10;

/// A pretrained model that is stopped tries again with so many times the length. To start with the greatest would make
/// every search slow, as a beam goes on for as long as a longer output could win.
constexpr int64_t lengthening = 3;

constexpr int64_t longest_output = max_tokens + 1;  // with its end token

int64_t positions_of(const Job& job) { return std::ssize(job.source->ids) + 1; }

}  // namespace

Searcher::Searcher(const Translator::Parts& parts, const detail::Model& model, const TranslateOptions& options)
    : parts_(parts), model_(model), options_(options) {
  if (options.max_length < 0 || options.max_length > max_tokens) {
    throw Error("max_length must be from 0 to {}, not {}", max_tokens, options.max_length);
  }
  if (options.batch < 1) throw Error("batch must be positive, not {}", options.batch);
  if (options.prefix && !text::is_utf8(*options.prefix)) throw Error("the prefix is not UTF-8");
}

std::vector<Searcher::Jobs> Searcher::batches_of(const Jobs& jobs, int64_t rows_per_job) const {
  Ids bytes;
  for (const Job* job : jobs) {
    bytes.push_back(bytes_to_decode(parts_.config, positions_of(*job), job->max_length, rows_per_job));
  }
  std::vector<Jobs> batches;
  for (const Ids& places : optim::batches_by_length(bytes, {.rows = options_.batch, .tokens = most_batch_bytes})) {
    Jobs& batch = batches.emplace_back();
    for (int64_t place : places) batch.push_back(jobs[place]);
  }
  return batches;
}

search::Request Searcher::request_for(const Jobs& batch) const {
  const text::Controls& controls = parts_.target->controls();
  search::Request request{{}, controls.start, controls.end, {controls.pad, controls.start}};
  request.shuns_loops = parts_.target->is_pretrained();  // which would be run on to its limit
  if (!may_write_unknown()) request.banned.push_back(controls.unknown);
  for (const Job* job : batch) request.sentences.push_back({job->max_length, positions_of(*job), job->seed});
  return request;
}

optim::Sequences Searcher::sources_of(const Jobs& batch) const {
  std::vector<Ids> rows;
  for (const Job* job : batch) rows.push_back(for_encoder(job->source->ids, parts_));
  return optim::pad_sequences(rows);
}

bool Searcher::copies_by_attention() const {
  return !options_.keep_unknown && attends(parts_.config) && parts_.target->rules().kind != text::Tokens::subword;
}

/// A model of words or characters may write <unk> if the user asks for it, or if a source word can replace it. Reel's
/// own subwords never need it. A pretrained model always may, since it writes nonsense when <unk> is banned.
bool Searcher::may_write_unknown() const {
  if (parts_.target->is_pretrained()) return true;
  return parts_.target->rules().kind != text::Tokens::subword && (options_.keep_unknown || copies_by_attention());
}

void Searcher::translate(std::vector<Job>& jobs) const {
  Jobs pending;
  for (Job& job : jobs) {
    const double usual = parts_.length_ratio * static_cast<double>(positions_of(job)) + spare_tokens;
    job.max_length =
        options_.max_length > 0 ? options_.max_length : static_cast<int64_t>(std::min<double>(usual, longest_output));
    pending.push_back(&job);
  }
  const int64_t rows = options_.sample ? 1 : std::max<int64_t>({options_.search.beam, options_.search.n_best, 1});
  const bool runs_to_its_end = parts_.target->is_pretrained() && options_.max_length == 0;
  while (!pending.empty()) {
    for (const Jobs& batch : batches_of(pending, rows)) translate_batch(batch);
    std::erase_if(pending, [&](const Job* job) {
      return !runs_to_its_end || job->found.empty() || !job->found[0].cut || job->max_length == longest_output;
    });
    for (Job* job : pending) job->max_length = std::min(lengthening * job->max_length, longest_output);
  }
}

void Searcher::translate_batch(const Jobs& batch) const {
  search::Options search = options_.search;
  search.attention = search.attention || copies_by_attention();
  const auto search_with = [&](const auto& model) {
    if (!options_.sample) return search::beam_search(model, sources_of(batch), request_for(batch), search);
    std::vector<std::vector<search::Hypothesis>> lists;
    for (const auto& sample : search::sample(model, sources_of(batch), request_for(batch), search))
      lists.push_back({sample});
    return lists;
  };
  const std::vector<std::vector<search::Hypothesis>> lists = std::visit(search_with, model_);
  for (size_t i = 0; i < batch.size(); ++i) {
    batch[i]->found.clear();
    for (const search::Hypothesis& found : lists[i]) batch[i]->found.push_back(in_words(found, *batch[i]->source));
  }
}

Translation Searcher::in_words(const search::Hypothesis& found, const Source& source) const {
  const text::Tokenizer& target = *parts_.target;
  const bool has_end = found.length > std::ssize(found.ids);
  Translation translation{target.decode(found.ids), found.score, found.log_prob, found.length, !has_end};
  const int64_t unknown = target.controls().unknown;
  const bool copies = !options_.keep_unknown && std::ranges::count(found.ids, unknown) > 0;
  if (copies && target.is_pretrained()) {
    translation.text = with_unknown_copied(translation.text, target.token(unknown), source.readable.unknown);
    guess_letters(translation, source);
  }
  const bool copies_words = copies && copies_by_attention();
  if (found.attention.defined() && (copies_words || options_.search.attention)) {
    std::vector<std::string> tokens(found.ids.size());
    std::ranges::transform(found.ids, tokens.begin(), [&](int64_t id) { return target.token(id); });
    Alignment alignment = align(parts_.source->split(source.readable.text), std::move(tokens), found.attention, parts_);
    if (copies_words) translation.text.clear();
    for (int64_t i = 0; copies_words && i < std::ssize(found.ids); ++i) {
      if (found.ids[i] == unknown) alignment.target[i] = attended_word(alignment, i, parts_);
      if (i > 0 && target.rules().kind == text::Tokens::word) translation.text += ' ';
      translation.text += alignment.target[i];
    }
    if (options_.search.attention) translation.alignment = with_whole_characters(alignment);
  }
  std::ranges::replace_if(
      translation.text, [](char c) { return c == '\n' || c == '\r' || c == '\0'; }, ' ');
  return translation;
}

/// T5 writes "<unk>pfel" for "Äpfel", and "na<unk>ve" for "naïve". Each such mark becomes the letter that the model
/// finds likeliest there, and any other is dropped.
void Searcher::guess_letters(Translation& translation, const Source& source) const {
  constexpr size_t most_guesses = 8;  // an output with more is past saving
  const std::string mark = parts_.target->token(parts_.target->controls().unknown);
  std::string& output = translation.text;
  for (size_t at = 0; (at = output.find(mark, at)) != std::string::npos;) {
    const std::string start = output.substr(0, at), rest = output.substr(at + mark.size());
    std::vector<StandIn> letters;
    if (translation.guessed.size() < most_guesses) letters = stand_ins_between(start, rest, *parts_.target);
    const auto with = [&](char32_t letter) { return fmt::format("{}{}{}", start, text::to_utf8({&letter, 1}), rest); };
    std::vector<Job> trials;
    trials.reserve(letters.size());
    for (const StandIn& letter : letters) trials.push_back({.source = &source, .target = with(letter.scored)});
    score(trials);
    const auto best = std::ranges::max_element(trials, {}, [](const Job& trial) { return trial.found[0].log_prob; });
    output = trials.empty() ? start + rest : with(letters[best - trials.begin()].written);
    const size_t word = start.rfind(' ') + 1;  // or 0
    translation.guessed.push_back(output.substr(word, output.find(' ', at) - word));
  }
}

void Searcher::score(std::vector<Job>& jobs) const {
  Jobs all;
  std::vector<Ids> ids_of_jobs;
  for (Job& job : jobs) {
    ids_of_jobs.push_back(parts_.target->encode(job.target));
    job.max_length = std::ssize(ids_of_jobs.back()) + 1;
    all.push_back(&job);
  }
  for (const Jobs& batch : batches_of(all, 1)) {
    std::vector<Ids> targets;
    for (const Job* job : batch) targets.push_back(ids_of_jobs[job - jobs.data()]);
    const auto force_with = [&](const auto& model) {
      return search::force(model, sources_of(batch), request_for(batch), targets, options_.search);
    };
    for (size_t i = 0; const search::Hypothesis& found : std::visit(force_with, model_)) {
      Job& job = *batch[i++];
      job.found = {{job.target, found.score, found.log_prob, found.length}};
      if (!found.attention.defined()) continue;
      job.found[0].alignment = with_whole_characters(align(parts_.source->split(job.source->readable.text),
                                                           parts_.target->split(job.target), found.attention, parts_));
    }
  }
}

}  // namespace reel::seq2seq
