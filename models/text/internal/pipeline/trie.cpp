#include <reel/models/text/internal/pipeline/steps.h>
#include <reel/models/text/internal/pipeline/trie.h>

#include <algorithm>

namespace reel::text::pipeline {

Trie::Trie(std::vector<Entry> entries) : nodes_(1), bytes_(1, '\0') {
  for (const Entry& entry : entries) {
    if (entry.token.size() <= longest_token) continue;
    throw Error("a token has {} bytes, past the limit of {}", entry.token.size(), longest_token);
  }
  std::ranges::stable_sort(entries, {}, &Entry::token);
  add_children(0, entries.data(), entries.data() + entries.size(), 0);
}

/// The entries from `first` to `last` are those whose first `depth` bytes lead to `node`.
void Trie::add_children(size_t node, const Entry* first, const Entry* last, size_t depth) {
  for (; first != last && first->token.size() == depth; ++first) nodes_[node].id = static_cast<int32_t>(first->id);
  if (nodes_[node].id >= 0) ++distinct_;

  const auto end_of_group = [&](const Entry* group) {
    return std::find_if(group, last, [&](const Entry& entry) { return entry.token[depth] != group->token[depth]; });
  };
  size_t next_child = nodes_.size();
  for (const Entry* group = first; group != last; group = end_of_group(group)) bytes_ += group->token[depth];
  nodes_.resize(bytes_.size());
  nodes_[node].first_child = static_cast<int32_t>(next_child);
  nodes_[node].children = static_cast<int32_t>(nodes_.size() - next_child);
  while (first != last) {
    const Entry* end = end_of_group(first);
    add_children(next_child++, first, end, depth + 1);
    first = end;
  }
}

int32_t Trie::child(int32_t node, char byte) const {
  const Node& parent = nodes_[node];
  const size_t at = std::string_view(bytes_.data() + parent.first_child, parent.children).find(byte);
  return at == std::string_view::npos ? -1 : parent.first_child + static_cast<int32_t>(at);
}

int32_t Trie::walk(std::string_view bytes) const {
  int32_t node = 0;
  for (size_t at = 0; node >= 0 && at < bytes.size(); ++at) node = child(node, bytes[at]);
  return node;
}

int64_t Trie::find(std::string_view token) const {
  const int32_t node = walk(token);
  return node < 0 ? -1 : nodes_[node].id;
}

Trie::Match Trie::longest_match(std::string_view text, std::string_view prefix) const {
  Match longest;
  const auto keep = [&](const Match& match) { longest = match; };
  for_each_match(text, keep, prefix);
  return longest;
}

}  // namespace reel::text::pipeline
