#pragma once

#include <reel/models/seq2seq/translator.h>

namespace reel::seq2seq {

/// A web page that shows where a model looked: one file, with no script and no link to any other.
class AttentionPage {
 public:
  /// Adds a translation that has its alignment, under this line number: a table, or one for each of its sentences.
  /// Returns false, and adds no more, once the page has 200 tables or 500,000 weights, past which browsers grow slow.
  bool add(int64_t line, std::string_view source, const Translation& translation);

  std::string html() const;

 private:
  bool add_table(const std::string& heading, std::string_view source, const Translation& translation);

  std::string sections_;
  int64_t count_ = 0;
  int64_t cells_ = 0;
};

}  // namespace reel::seq2seq
