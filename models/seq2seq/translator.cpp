#include <reel/models/search/beam_search.h>
#include <reel/models/search/sampling.h>
#include <reel/models/seq2seq/internal/alignment.h>
#include <reel/models/seq2seq/internal/config.h>
#include <reel/models/seq2seq/internal/encoding.h>
#include <reel/models/text/internal/unicode.h>
#include <reel/models/text/lines.h>

#include <cmath>

namespace reel::seq2seq {
namespace {

using Parts = Translator::Parts;

/// Of one step of search, however wide the beam and the batch.
constexpr int64_t most_rows = 4096;

bool have_same_tokens(const text::Tokenizer& a, const text::Tokenizer& b) {
  for (int64_t id = 0; id < a.size() && id < b.size(); ++id) {
    if (a.token(id) != b.token(id)) return false;
  }
  return a.size() == b.size();
}

Parts with_vocabulary_sizes(Parts parts, bool is_to_train) {
  if (!parts.source || !parts.target) throw Error("Translator: it needs a source and a target tokenizer");
  if (!(parts.length_ratio > 0)) throw Error("Translator: length_ratio must be positive, not {}", parts.length_ratio);
  parts.config = with_vocabularies(parts.config, parts.source->size(), parts.target->size());
  if (!is_to_train) return parts;
  check_size(parts.config);
  const auto* transformer = get_if<TransformerConfig>(&parts.config);
  if (transformer && transformer->shared_table && !have_same_tokens(*parts.source, *parts.target)) {
    throw Error("Translator: two vocabularies cannot have a shared table; set shared_table to false");
  }
  return parts;
}

/// One side of a pair, within the limits.
struct Side {
  std::string text;
  Ids ids;
  bool cut;

  Side(const std::string& line, const text::Tokenizer& tokenizer, const std::string& prefix = "")
      : text(with_prefix(prefix, text::trim(text::head(line, text::max_line_bytes)))),
        ids(tokenizer.encode(text)),
        cut(line.size() > text::max_line_bytes || std::ssize(ids) > max_tokens) {
    ids.resize(std::min(std::ssize(ids), max_tokens));
  }
};

/// One sentence to decode.
struct Job {
  size_t line;
  const Side* source;
  uint64_t seed = 0;
};

/// Calls `decode(model, source, request, positions in jobs)` on batches of like lengths.
template <class Decode>
void in_batches(const std::vector<Job>& jobs, int64_t size, const Parts& parts, const detail::Model& either,
                int64_t max_length, const Decode& decode) {
  if (max_length < 0 || max_length > max_tokens)
    throw Error("max_length must be from 0 to {}, not {}", max_tokens, max_length);
  Ids lengths(jobs.size());
  std::ranges::transform(jobs, lengths.begin(), [](const Job& job) { return std::ssize(job.source->ids) + 1; });
  for (const Ids& batch : optim::batches_by_length(lengths, {size})) {
    const text::Controls& controls = parts.target->controls();
    search::Request request{{}, controls.start, controls.end, {controls.pad, controls.start}};
    if (parts.target->rules().kind == text::Tokens::subword && !parts.target->is_pretrained())
      request.banned.push_back(controls.unknown);
    std::vector<Ids> sources;
    for (int64_t i : batch) {
      sources.push_back(for_encoder(jobs[i].source->ids, parts));
      const double limit = std::min<double>(parts.length_ratio * static_cast<double>(lengths[i]) + 10, max_tokens + 1);
      request.sentences.push_back(
          {max_length > 0 ? max_length : static_cast<int64_t>(limit), lengths[i], jobs[i].seed});
    }
    std::visit([&](const auto& model) { decode(model, optim::pad_sequences(sources), request, batch); }, either);
  }
}

bool attends(const Parts& parts) {
  const auto* recurrent = get_if<RecurrentConfig>(&parts.config);
  return !recurrent || recurrent->attention;
}

bool replaces_unknown(const Parts& parts, const TranslateOptions& options) {
  return !options.keep_unknown && attends(parts) && parts.target->rules().kind != text::Tokens::subword;
}

Translation in_words(const search::Hypothesis& found, const Side& source, const Parts& parts,
                     const TranslateOptions& options) {
  Translation translation{parts.target->decode(found.ids), found.score, found.log_prob, found.length, source.cut};
  const bool replaces = replaces_unknown(parts, options) && std::ranges::count(found.ids, text::unknown_id) > 0;
  if (found.attention.defined() && (replaces || options.search.attention)) {
    std::vector<std::string> tokens(found.ids.size());
    std::ranges::transform(found.ids, tokens.begin(), [&](int64_t id) { return parts.target->token(id); });
    Alignment alignment = align(parts.source->split(source.text), std::move(tokens), found.attention, parts);
    if (replaces) translation.text.clear();
    for (int64_t i = 0; replaces && i < std::ssize(found.ids); ++i) {
      if (found.ids[i] == text::unknown_id) alignment.target[i] = attended_word(alignment, i, parts);
      if (i > 0 && parts.target->rules().kind == text::Tokens::word) translation.text += ' ';
      translation.text += alignment.target[i];
    }
    if (options.search.attention) translation.alignment = with_whole_characters(alignment);
  }
  std::ranges::replace_if(
      translation.text, [](char c) { return c == '\n' || c == '\r' || c == '\0'; }, ' ');
  return translation;
}

}  // namespace

Translator::Translator(Parts parts, uint64_t seed)
    : Translator(std::move(parts), ParameterStoreOptions{.seed = seed}) {}

Translator::Translator(Parts parts, const ParameterStoreOptions& store)
    : parts_(with_vocabulary_sizes(std::move(parts), store.initialize)),
      params_(store),
      model_(make_model(params_.root(), parts_.config)) {}

bool Translator::has_attention() const { return attends(parts_); }

Tensor Translator::loss(const optim::Sequences& source, const optim::Sequences& target, double label_smoothing) const {
  return std::visit([&](const auto& model) { return model.loss(source, target, label_smoothing); }, model_);
}

std::vector<Translation> Translator::translate(const std::vector<std::string>& lines,
                                               const TranslateOptions& options) const {
  std::vector<Translation> best;
  for (std::vector<Translation>& list : n_best(lines, options)) best.push_back(std::move(list[0]));
  return best;
}

std::vector<std::vector<Translation>> Translator::n_best(const std::vector<std::string>& lines,
                                                         const TranslateOptions& options) const {
  search::Options search = options.search;
  search.attention = search.attention || replaces_unknown(parts_, options);
  std::vector<Side> sources;
  sources.reserve(lines.size());
  std::vector<Job> jobs;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (sources.emplace_back(lines[i], *parts_.source, options.prefix.value_or(parts_.prefix)).ids.empty()) continue;
    Generator seeds(Generator(options.seed)() + options.first_line + i);
    for (int64_t k = options.sample ? std::max<int64_t>(search.n_best, 1) : 1; k > 0; --k)
      jobs.push_back({i, &sources[i], seeds()});
  }

  std::vector<std::vector<Translation>> lists(lines.size());
  const int64_t width = options.sample ? 1 : std::clamp<int64_t>(std::max(search.beam, search.n_best), 1, most_rows);
  in_batches(jobs, std::min(options.batch, most_rows / width), parts_, model_, options.max_length,
             [&](auto& model, const auto& source, auto& request, const Ids& batch) {
               const auto keep = [&](size_t k, const search::Hypothesis& found) {
                 const Job& job = jobs[batch[k]];
                 lists[job.line].push_back(in_words(found, *job.source, parts_, options));
               };
               if (options.sample) {
                 for (size_t k = 0; const search::Hypothesis& found : search::sample(model, source, request, search))
                   keep(k++, found);
                 return;
               }
               const auto found = search::beam_search(model, source, request, search);
               for (size_t k = 0; k < batch.size(); ++k) {
                 for (const search::Hypothesis& hypothesis : found[k]) keep(k, hypothesis);
               }
             });
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lists[i].empty()) lists[i].emplace_back().cut = sources[i].cut;
  }
  return lists;
}

std::vector<Translation> Translator::score(const std::vector<text::Pair>& pairs,
                                           const TranslateOptions& options) const {
  std::vector<Side> sources, targets;
  sources.reserve(pairs.size());
  std::vector<Job> jobs;
  for (const text::Pair& pair : pairs) {
    jobs.push_back(
        {jobs.size(), &sources.emplace_back(pair.source, *parts_.source, options.prefix.value_or(parts_.prefix))});
    targets.emplace_back(pair.target, *parts_.target);
  }
  std::vector<Translation> scored(pairs.size());
  in_batches(
      jobs, std::min(options.batch, most_rows), parts_, model_, options.max_length,
      [&](auto& model, const auto& source, auto& request, const Ids& batch) {
        std::vector<Ids> ids;
        for (int64_t i : batch) ids.push_back(targets[i].ids);
        for (size_t k = 0;
             const search::Hypothesis& found : search::force(model, source, request, ids, options.search)) {
          const int64_t i = batch[k++];
          scored[i] = {targets[i].text, found.score, found.log_prob, found.length, sources[i].cut || targets[i].cut};
          if (!found.attention.defined()) continue;
          std::vector<std::string> tokens = parts_.target->split(targets[i].text);
          tokens.resize(found.ids.size());
          scored[i].alignment = with_whole_characters(
              align(parts_.source->split(sources[i].text), std::move(tokens), found.attention, parts_));
        }
      });
  return scored;
}

}  // namespace reel::seq2seq
