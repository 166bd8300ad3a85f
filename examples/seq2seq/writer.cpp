#include "writer.h"

#include <fmt/ranges.h>
#include <reel/core/file.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "verbs.h"

namespace {

using reel::seq2seq::Translation;
using Json = nlohmann::ordered_json;

Json fields_of(const Translation& t) {
  return {{"cut", t.cut}, {"text", t.text}, {"score", t.score}, {"log_prob", t.log_prob}, {"length", t.length}};
}

}  // namespace

std::string on_one_line(const std::string& text) {
  const std::map<char, std::string_view> escapes{{'\n', "\\n"}, {'\r', "\\r"}, {'\\', "\\\\"}};
  std::string line;
  for (const char& c : text) line += escapes.contains(c) ? escapes.at(c) : std::string_view(&c, 1);
  return line;
}

std::string from_one_line(const std::string& line) {
  const std::map<std::string, char> characters{{"\\n", '\n'}, {"\\r", '\r'}, {"\\\\", '\\'}};
  std::string text;
  for (size_t at = 0; at < line.size();) {
    const auto escape = characters.find(line.substr(at, 2));
    text += escape == characters.end() ? line[at] : escape->second;
    at += escape == characters.end() ? 1 : 2;
  }
  return text;
}

Writer::Writer(OutputFlags flags) : flags_(std::move(flags)) { save_page(); }

void Writer::write(const std::vector<std::string>& sources, const std::vector<List>& lists) {
  std::string output;
  const bool was_full = is_page_full_;
  for (size_t i = 0; i < sources.size(); ++i) {
    ++lines_;
    if (!lists[i][0].error.empty()) ++failed_lines_;
    tell_of_faults(lists[i]);
    output += flags_.json ? as_json(sources[i], lists[i]) : as_text(lists[i]);
    add_to_page(sources[i], lists[i][0]);
  }
  if (!was_full) save_page();
  command::write_out(output);
  if (isatty(STDOUT_FILENO) == 0 && isatty(STDIN_FILENO) == 0) bar_.show_status(fmt::format("{} lines done", lines_));
}

void Writer::tell_of_faults(const List& list) {
  constexpr size_t most_named = 8;
  const Translation& best = list[0];
  if (!best.error.empty()) tell(fmt::format("line {} failed: {}", lines_, best.error));
  if (std::ranges::any_of(list, &Translation::cut)) {
    tell(fmt::format("line {}: {} output was stopped at its greatest length, before its end", lines_,
                     best.cut ? "the" : "a lesser"));
  }
  std::vector<std::string> named;
  for (const std::string& text : best.unknown) {
    if (named.size() < most_named && std::ranges::count(named, text) == 0) named.push_back(text);
  }
  if (!named.empty()) tell(fmt::format("line {}: the model has no token for '{}'", lines_, fmt::join(named, "', '")));
  if (best.guessed.empty()) return;
  tell(fmt::format("line {}: the model cannot write a character of '{}', so that is a guess or is left out", lines_,
                   fmt::join(best.guessed, "', '")));
}

std::string Writer::as_json(const std::string& source, const List& list) const {
  const Translation& best = list[0];
  if (!best.error.empty()) return Json{{"line", lines_}, {"error", best.error}}.dump() + '\n';
  Json json{{"line", lines_}, {"source", source}};
  json.update(fields_of(best));
  if (!best.unknown.empty()) json["unknown"] = best.unknown;
  if (!best.guessed.empty()) json["guessed"] = best.guessed;
  for (const Translation& sentence : best.sentences) {
    json["sentences"].push_back({{"source", sentence.source}});
    json["sentences"].back().update(fields_of(sentence));
  }
  if (flags_.lists) {
    for (const Translation& translation : list) json["n_best"].push_back(fields_of(translation));
  }
  return json.dump() + '\n';
}

std::string Writer::as_text(const List& list) const {
  std::string rows;
  for (const Translation& translation : list) {
    const double score = translation.error.empty() ? translation.score : -std::numeric_limits<double>::infinity();
    if (flags_.lists) rows += fmt::format("{}\t", lines_);
    if (flags_.lists || flags_.scores) rows += fmt::format("{:.4f}\t", score);
    rows += (flags_.escapes ? on_one_line(translation.text) : translation.text) + '\n';
  }
  return rows;
}

void Writer::add_to_page(const std::string& source, const Translation& translation) {
  const bool has_tables = translation.alignment.weights.defined() || !translation.sentences.empty();
  if (flags_.page.empty() || !has_tables || is_page_full_) return;
  is_page_full_ = !page_.add(lines_, source, translation);
  if (is_page_full_) tell(fmt::format("{} is full, and ends at line {}", flags_.page, lines_));
}

void Writer::save_page() const {
  if (!flags_.page.empty()) reel::write_file(flags_.page, page_.html());
}
