#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace reel::text::pipeline {

/// Finds tokens at the start of a text, in time that does not depend on how many there are.
class Trie {
 public:
  struct Entry {
    std::string_view token;
    int64_t id = -1;
  };

  struct Match {
    size_t size = 0;
    int64_t id = -1;
  };

  /// Of equal tokens, the last one counts.
  explicit Trie(std::vector<Entry> entries);
  Trie() : Trie(std::vector<Entry>()) {}

  int64_t distinct() const { return distinct_; }

  /// -1 if there is no such token.
  int64_t find(std::string_view token) const;

  /// Calls `use(Match)` for each token that is `prefix` and then a start of `text`, shortest first.
  template <class Use>
  void for_each_match(std::string_view text, const Use& use, std::string_view prefix = {}) const {
    int32_t node = walk(prefix);
    for (size_t size = 1; node >= 0 && size <= text.size(); ++size) {
      node = child(node, text[size - 1]);
      if (node >= 0 && nodes_[node].id >= 0) use(Match{size, nodes_[node].id});
    }
  }

  /// Its size is 0 if there is none.
  Match longest_match(std::string_view text, std::string_view prefix = {}) const;

 private:
  /// A node's children lie side by side.
  struct Node {
    int32_t id = -1;
    int32_t first_child = 0;
    int32_t children = 0;
  };

  void add_children(size_t node, const Entry* first, const Entry* last, size_t depth);

  // Each gives a node, or -1.
  int32_t child(int32_t node, char byte) const;
  int32_t walk(std::string_view bytes) const;

  std::vector<Node> nodes_;
  std::string bytes_;  // the one that leads to each node
  int64_t distinct_ = 0;
};

}  // namespace reel::text::pipeline
