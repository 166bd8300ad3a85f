#pragma once

#include <reel/models/seq2seq/attention_page.h>

#include "progress_bar.h"

struct OutputFlags {
  bool scores = false;
  bool json = false;
  bool lists = false;    ///< --n-best
  bool escapes = false;  ///< a text may have line breaks, which are written as \n so that it stays one line
  std::string page;      ///< --attention-page
};

/// With line breaks as \n and a backslash as \\, and back.
std::string on_one_line(const std::string& text);
std::string from_one_line(const std::string& line);

/// Writes translations in the form that the flags ask for, and reports each line's problems on standard error.
class Writer {
 public:
  explicit Writer(OutputFlags flags);

  /// Takes the next lines, and each one's translations, best first.
  void write(const std::vector<std::string>& sources,
             const std::vector<std::vector<reel::seq2seq::Translation>>& lists);

  int64_t lines() const { return lines_; }
  int64_t failed_lines() const { return failed_lines_; }

  void tell(std::string_view line) { bar_.print(line); }

 private:
  using List = std::vector<reel::seq2seq::Translation>;

  void tell_of_faults(const List& list);
  std::string as_json(const std::string& source, const List& list) const;
  std::string as_text(const List& list) const;
  void add_to_page(const std::string& source, const reel::seq2seq::Translation& translation);
  void save_page() const;

  OutputFlags flags_;
  ProgressBar bar_;
  int64_t lines_ = 0;
  int64_t failed_lines_ = 0;
  reel::seq2seq::AttentionPage page_;
  bool is_page_full_ = false;
};
