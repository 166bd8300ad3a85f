#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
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
  Pair operator[](int64_t i) const;  ///< with a space for each line break, so that a side is one line
  Pair with_line_breaks(int64_t i) const;

  std::vector<std::string> notices;       ///< what reading left out, for the user to read
  std::vector<std::string> column_names;  ///< the source's and the target's, if it had a header

 private:
  std::unique_ptr<Spool> spool_;
};

struct TableOptions {
  /// Of the source and the target: each a number from 1, or a name in the header, in any letter case. By default they
  /// follow from the header's names, and from which columns hold ids.
  std::vector<std::string> columns{};
  std::optional<bool> header{};  ///< whether there is one. By default there is if the first row has known names
  char separator = 0;            ///< reads quoted CSV with this separator, whatever the file looks like

  /// Works out nothing but the separator. Unless the options above say otherwise, there is no header, the pairs are in
  /// the first two columns, quotes in TSV are text, and a row of TSV may have any further cells.
  bool literal = false;
};

struct AlignedOptions {
  /// Takes the lines for sources and targets even if they look like tables, shifted, or a header.
  bool literal = false;
};

// A path names a file or a pipe, plain or gzipped; "-" is standard input. Each side is trimmed. A pair with an empty
// side is dropped and counted. So is one past `max_line_bytes`, but over 2% of those are an error, as is having no
// pair.

/// Two files that pair up line by line.
Corpus read_aligned(const std::string& source_path, const std::string& target_path, const AlignedOptions& options = {});

/// TSV, CSV or JSON Lines, with a pair in each row. docs/seq2seq.md has the rules by which its layout is worked out.
/// Where they leave a doubt, it throws, and names the option that settles it.
Corpus read_table(const std::string& path, const TableOptions& options = {});

/// Whether a file's lines are whole rows of a table, rather than one side of the pairs.
bool looks_like_table(const std::string& path, const std::vector<std::string>& lines);

}  // namespace reel::text
