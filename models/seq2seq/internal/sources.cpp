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
std::optional<bool> splits(const std::string& prefix, const Translator::Parts& parts, const TranslateOptions& options) {
  if (options.split_sentences) return options.split_sentences;
  if (!parts.source->is_pretrained()) return parts.split_sentences;
  const bool has_other_task = options.prefix && text::trim(*options.prefix) != text::trim(parts.prefix);
  return has_other_task || !parts.split_sentences ? asks_to_translate(prefix) : *parts.split_sentences;
}

/// Adds `text` as one source, and returns true, unless it is past the limits.
bool add_if_fits(const std::string& text, const std::string& prefix, const Translator::Parts& parts, ReadLine& line,
                 int64_t most_tokens = max_tokens) {
  if (text.size() > text::max_line_bytes) return false;
  Readable readable = make_readable(with_own_spaces(text, parts), *parts.source);
  readable.text = with_prefix(prefix, readable.text);
  Ids ids = parts.source->encode(readable.text);
  if (std::ssize(ids) > std::min(most_tokens, max_tokens)) return false;
  line.sources.push_back({text, std::move(readable), std::move(ids)});
  return true;
}

ReadLine read_sentences(const std::string& text, const std::string& prefix, const Translator::Parts& parts) {
  ReadLine line;
  for (const std::string& sentence : text::split_sentences(text)) {
    if (add_if_fits(sentence, prefix, parts, line, parts.longest_sentence)) continue;
    for (const std::string& part : text::split_clauses(sentence, bytes_of_a_part)) {
      if (add_if_fits(part, prefix, parts, line)) continue;
      return {.error = fmt::format("it has over {} tokens with no place to split them, from '{}'", max_tokens,
                                   text::head(part, 40))};
    }
  }
  return line;
}

ReadLine read_as_asked(const std::string& text, const Translator::Parts& parts, const TranslateOptions& options) {
  const std::string model_prefix = options.prefix.value_or(parts.prefix);
  const std::string task = model_prefix.empty() ? task_at_head_of(text) : "";
  const std::string prefix = model_prefix + task, rest = text::trim(text.substr(task.size()));
  const std::optional<bool> splits_it = splits(prefix, parts, options);
  if (splits_it == true && !rest.empty()) return read_sentences(rest, prefix, parts);
  if (!splits_it && text::split_sentences(rest).size() > 1) {
    return {.error =
                "it has several sentences, and the model's folder does not say whether it translates them one by "
                "one; add --split-sentences or --no-split-sentences"};
  }
  ReadLine line = read_whole_line(text, parts, options);
  if (!line.error.empty()) line.error += "; --split-sentences takes it in parts, if the model translates";
  return line;
}

}  // namespace

std::string fault_of_whole(const std::string& text, const text::Tokenizer& tokenizer) {
  if (text.size() > text::max_line_bytes) return fmt::format("it has over {} bytes", text::max_line_bytes);
  if (const std::string_view fault = text::fault_in(text); !fault.empty()) return std::string(fault);
  return std::ssize(tokenizer.encode(text)) > max_tokens ? fmt::format("it has over {} tokens", max_tokens) : "";
}

ReadLine read_whole_line(const std::string& line, const Translator::Parts& parts, const TranslateOptions& options) {
  if (const std::string_view fault = text::fault_in(line); !fault.empty()) return {.error = std::string(fault)};
  ReadLine read;
  if (add_if_fits(text::trim(line), options.prefix.value_or(parts.prefix), parts, read)) return read;
  return {.error = fmt::format("it is past the {} tokens or {} bytes that the model reads at once", max_tokens,
                               text::max_line_bytes)};
}

ReadLine read_line(const std::string& line, const Translator::Parts& parts, const TranslateOptions& options) {
  if (line.size() > max_split_bytes) return {.error = fmt::format("it has over {} bytes", max_split_bytes)};
  if (const std::string_view fault = text::fault_in(line); !fault.empty()) return {.error = std::string(fault)};
  ReadLine read = read_as_asked(text::trim(line), parts, options);
  std::erase_if(read.sources, [](const Source& source) { return source.ids.empty(); });
  const auto is_foreign = [](const Source& source) { return source.readable.is_foreign; };
  if (read.sources.empty() || !std::ranges::all_of(read.sources, is_foreign)) return read;
  return {.error = fmt::format("the model has no tokens for its letters, such as '{}'",
                               text::head(read.sources[0].readable.unknown[0].text, 40))};
}

}  // namespace reel::seq2seq
