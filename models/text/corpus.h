#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

namespace reel::text {

struct Pair {
  std::string source;
  std::string target;

  bool operator==(const Pair&) const = default;
};

class Spool;

/// A list of pairs, in NFC. It takes 8 bytes of memory for each; the text of a large one lies in a temporary file.
class Corpus {
 public:
  Corpus(const std::vector<Pair>& pairs = {});
  Corpus(std::initializer_list<Pair> pairs) : Corpus(std::vector(pairs)) {}
  Corpus(Corpus&&) noexcept;
  Corpus& operator=(Corpus&&) noexcept;
  ~Corpus();

  void push_back(const Pair& pair);
  int64_t size() const;
  Pair operator[](int64_t i) const;

  std::vector<std::string> notices;  ///< what reading left out, for the user to read

 private:
  std::unique_ptr<Spool> spool_;
};

struct TableOptions {
  /// Of the source and the target: each a number from 1, or a name in the header, in any letter case. By default the
  /// first two or, with a header, the first two that have a name.
  std::vector<std::string> columns{};
  bool header = false;  ///< implied by a column's name. Titles above it are passed over
  char separator = 0;   ///< reads quoted CSV with this separator, whatever the file looks like
};

// A path names a file or a pipe, plain or gzipped; "-" is standard input. Each side is trimmed. A pair with an empty
// side, or on a line past `max_line_bytes`, is dropped and counted. Having no pair at all is an error.

/// Two files that pair up line by line.
Corpus read_aligned(const std::string& source_path, const std::string& target_path);

/// One pair in each row; blank rows are skipped. A file that is not named .csv and has tabs is TSV, where quotes are
/// text. Any other is quoted CSV, with commas, semicolons, tabs or bars: whichever gives each row as many cells.
Corpus read_table(const std::string& path, const TableOptions& options = {});

}  // namespace reel::text
