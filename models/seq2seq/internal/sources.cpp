#include <reel/models/seq2seq/internal/sources.h>
#include <reel/models/text/internal/column_names.h>
#include <reel/models/text/internal/unicode.h>
#include <reel/models/text/lines.h>
#include <reel/models/text/sentences.h>

namespace reel::seq2seq {
namespace {

/// A sentence that is too long is cut into parts of about an ordinary one's length, which a model translates whole.
constexpr size_t bytes_of_a_part = 120;

constexpr size_t longest_task_bytes = 64;

bool asks_to_translate(const std::string& prefix) {
  const std::vector<std::string> words = text::words(text::replaced(prefix, ":", " "));
  return !words.empty() && text::lowercase(words[0]) == "translate";
}

/// The start of a line that tells a model its task, and that each of its sentences needs: "translate English to
/// German:", or a language's tag such as "<2de>", ">>deu<<" or "__de__".
std::string task_at_head_of(const std::string& line) {
  const std::string start(text::head(line, longest_task_bytes));
  const std::string word = start.substr(0, start.find(' '));
  for (const auto& [opening, closing] : {std::pair("<2", ">"), {">>", "<<"}, {"__", "__"}}) {
    const std::string inside = text::replaced(text::replaced(word, opening, ""), closing, "");
    if (word.starts_with(opening) && word.ends_with(closing) && !text::meaning_of(inside).language.empty()) return word;
  }
  const std::string task = start.substr(0, start.find(':') + 1);  // empty if it has no colon
  const bool has_direction = task.find("to ") != std::string::npos && task.find('.') == std::string::npos;
  return asks_to_translate(word) && has_direction ? task : "";
}

/// Nothing if it is not known.
std::optional<bool> splits(const std::string& prefix, const Framing& framing, const TranslateOptions& options) {
  const Translator::Parts& parts = framing.parts;
  if (options.split_sentences) return options.split_sentences;
  const bool prefix_names_task = parts.source->is_pretrained() && !framing.generation;  // as T5's does
  if (!prefix_names_task) return parts.split_sentences;
  const bool has_other_task = options.prefix && text::trim(*options.prefix) != text::trim(parts.prefix);
  return has_other_task || !parts.split_sentences ? asks_to_translate(prefix) : *parts.split_sentences;
}

/// A longer text cannot fit the model, and is refused before it is tokenized.
size_t most_bytes(const Framing& framing) {
  constexpr size_t longest_usual_token = 16;
  return std::max(text::max_line_bytes, longest_usual_token * framing.limits.positions);
}

/// Adds `text` as one source, and returns true, unless it is past the limits.
bool add_if_fits(const std::string& text, const std::string& prefix, const Framing& framing, ReadLine& line,
                 int64_t most_tokens = INT64_MAX) {
  if (text.size() > most_bytes(framing)) return false;
  const text::Tokenizer& tokenizer = *framing.parts.source;
  Readable readable = make_readable(framing.with_own_spaces(text), tokenizer);
  readable.text = framing.with_prefix(prefix, readable.text);
  Ids tokens = tokenizer.encode(framing.source_text(readable.text));
  if (std::ssize(tokens) > std::min(most_tokens, framing.most_source_tokens())) return false;
  const bool has_tokens = !tokens.empty() && !text::trim(text).empty();
  line.sources.push_back({text, std::move(readable), framing.frame_source(std::move(tokens)), has_tokens});
  return true;
}

/// A tokenizer may have tokens that its model has no row for, as bart-large-cnn's has <mask>.
ReadLine within_vocabulary(ReadLine line, const Framing& framing) {
  for (const Source& source : line.sources) {
    const int64_t greatest = std::ranges::max(source.ids);
    if (greatest < framing.limits.vocab) continue;
    return {.error =
                fmt::format("the model has no embedding for the token '{}'", framing.parts.source->token(greatest))};
  }
  return line;
}

ReadLine read_sentences(const std::string& text, const std::string& prefix, const Framing& framing) {
  ReadLine line;
  for (const std::string& sentence : text::split_sentences(text)) {
    if (add_if_fits(sentence, prefix, framing, line, framing.parts.longest_sentence)) continue;
    for (const std::string& part : text::split_clauses(sentence, bytes_of_a_part)) {
      if (add_if_fits(part, prefix, framing, line)) continue;
      return {.error = fmt::format("it has over {} tokens with no place to split them, from '{}'",
                                   framing.most_source_tokens(), text::head(part, 40))};
    }
  }
  return within_vocabulary(std::move(line), framing);
}

ReadLine read_as_asked(const std::string& given, const Framing& framing, const TranslateOptions& options) {
  const std::string text = text::trim(given);
  const std::string model_prefix = options.prefix.value_or(framing.parts.prefix);
  const std::string task = model_prefix.empty() ? task_at_head_of(text) : "";
  const std::string prefix = model_prefix + task;
  const std::string rest = text::trim(text.substr(task.size()));
  const std::optional<bool> splits_it = splits(prefix, framing, options);
  if (splits_it == true && !rest.empty()) return read_sentences(rest, prefix, framing);
  if (!splits_it && text::split_sentences(rest).size() > 1) {
    return {.error =
                "it has several sentences, and the model's folder does not say whether it translates them one by "
                "one; add --split-sentences or --no-split-sentences"};
  }
  ReadLine line = read_whole_line(given, framing, options);
  if (line.error.starts_with("it is past")) {
    line.error += "; --split-sentences takes it in parts, if the model translates";
  }
  return line;
}

}  // namespace

ReadLine read_whole_line(const std::string& line, const Framing& framing, const TranslateOptions& options) {
  if (const std::string_view fault = text::fault_in(line); !fault.empty()) return {.error = std::string(fault)};
  ReadLine read;
  const std::string text = framing.continues ? line : text::trim(line);  // to a language model, indentation matters
  if (add_if_fits(text, options.prefix.value_or(framing.parts.prefix), framing, read)) {
    return within_vocabulary(std::move(read), framing);
  }
  return {.error = fmt::format("it is past the {} tokens or {} bytes that the model reads at once",
                               framing.most_source_tokens(), most_bytes(framing))};
}

ReadLine read_line(const std::string& line, const Framing& framing, const TranslateOptions& options) {
  if (line.size() > max_split_bytes) return {.error = fmt::format("it has over {} bytes", max_split_bytes)};
  if (const std::string_view fault = text::fault_in(line); !fault.empty()) return {.error = std::string(fault)};
  ReadLine read = read_as_asked(line, framing, options);
  std::erase_if(read.sources, [](const Source& source) { return !source.has_tokens; });
  const auto is_foreign = [](const Source& source) { return source.readable.is_foreign; };
  if (read.sources.empty() || !std::ranges::all_of(read.sources, is_foreign)) return read;
  return {.error = fmt::format("the model has no tokens for its letters, such as '{}'",
                               text::head(read.sources[0].readable.unknown[0].text, 40))};
}

}  // namespace reel::seq2seq
