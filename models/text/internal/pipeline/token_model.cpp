#include <reel/models/text/internal/pipeline/token_model.h>
#include <reel/models/text/internal/unicode.h>

#include <algorithm>

namespace reel::text::pipeline {

TokenTable TokenTable::from_list(Strings tokens) {
  if (std::ssize(tokens) > most_ids) throw Error("{} tokens are past the limit of {}", tokens.size(), most_ids);
  std::vector<Trie::Entry> entries;
  entries.reserve(tokens.size());
  for (const std::string& token : tokens) {
    if (!is_utf8(token)) throw Error("token {} is not UTF-8", entries.size());
    entries.push_back({token, std::ssize(entries)});
  }
  Trie ids(std::move(entries));
  return {std::move(tokens), std::move(ids)};
}

TokenTable TokenTable::from_json(const Json& vocab) {
  Strings tokens;
  if (vocab.is_array()) {
    std::vector<double> scores;
    for (const Json& entry : vocab) {
      tokens.push_back(entry.at(0).get<std::string>());
      scores.push_back(entry.at(1).get<double>());
    }
    TokenTable table = from_list(std::move(tokens));
    table.scores = std::move(scores);
    return table;
  }
  std::vector<Trie::Entry> entries;
  for (const auto& [token, number] : vocab.get_ref<const Json::object_t&>()) {
    const int64_t id = id_from(number);
    tokens.resize(std::max(std::ssize(tokens), id + 1));
    tokens[id] = token;
    entries.push_back({token, id});
  }
  return {std::move(tokens), Trie(std::move(entries))};
}

void TokenTable::add_merge(std::string_view line) {
  if (line.starts_with("#version")) return;
  if (std::ranges::count(line, ' ') != 1) throw Error("the merge '{}' is not two tokens", mended(line));
  const size_t space = line.find(' ');
  add_merge(line.substr(0, space), line.substr(space + 1));
}

void TokenTable::add_merge(std::string_view left, std::string_view right) {
  const Merge merge{ids.find(left), ids.find(right), ids.find(std::string(left).append(right))};
  if (std::min({merge.left, merge.right, merge.merged}) < 0) {
    throw Error("the merge of '{}' and '{}' needs a token that the vocabulary lacks", mended(left), mended(right));
  }
  merges.push_back(merge);
}

int64_t TokenModel::needed_unknown() const {
  if (unknown() < 0) throw Error("the text needs the unknown token, which the tokenizer's vocabulary lacks");
  return unknown();
}

std::unique_ptr<TokenModel> make_model(const Json& options, const TokenTable& table) {
  const Step step{"model", text_of(options, "type"), options};
  if (step.type == "BPE") return make_bpe(step, table);
  if (step.type == "WordPiece") return make_wordpiece(step, table);
  if (step.type == "Unigram") return make_unigram(step, table);
  step.refuse();
}

}  // namespace reel::text::pipeline
