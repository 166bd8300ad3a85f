#include <reel/core/error.h>
#include <reel/models/text/internal/subwords.h>
#include <reel/models/text/tokenizer.h>
#include <reel/models/text/unicode.h>

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <unordered_map>

namespace reel::text {
namespace {

constexpr int format_version = 1;

/// Two spaces in a row have an empty word between them, so that joining the words gives the text back.
std::vector<std::string> split(Tokens kind, const std::string& text) {
  std::vector<std::string> tokens;
  if (kind == Tokens::character) {
    for (char32_t c : code_points(text)) tokens.push_back(to_utf8({&c, 1}));
    return tokens;
  }
  for (size_t first = 0, end = 0; end < text.size(); first = end + 1) {
    end = std::min(text.find(' ', first), text.size());
    tokens.push_back(text.substr(first, end - first));
  }
  return tokens;
}

/// Characters or words, from a list.
class Vocabulary : public Tokenizer {
 public:
  Vocabulary(Tokens kind, std::vector<std::string> tokens) : kind_(kind), tokens_(std::move(tokens)) {
    for (int64_t id = first_text_id; const std::string& token : tokens_) ids_[token] = id++;
  }

  Tokens kind() const override { return kind_; }
  int64_t size() const override { return first_text_id + std::ssize(tokens_); }

  std::vector<int64_t> encode(std::string_view text) const override {
    std::vector<int64_t> ids;
    for (const std::string& token : split(kind_, nfc(text))) {
      const auto found = ids_.find(token);
      ids.push_back(found == ids_.end() ? unknown_id : found->second);
    }
    return ids;
  }

  std::string decode(const std::vector<int64_t>& ids) const override {
    std::string text;
    for (bool first = true; int64_t id : ids) {
      if (id == pad_id || id == start_id || id == end_id) continue;
      if (!std::exchange(first, false) && kind_ == Tokens::word) text += ' ';
      text += token(id);
    }
    return text;
  }

  std::string token(int64_t id) const override {
    constexpr std::array controls{"<pad>", "<unk>", "<s>", "</s>"};
    return checked_id(*this, id) < first_text_id ? controls.at(id) : tokens_[id - first_text_id];
  }

  std::string serialize() const override {
    return nlohmann::ordered_json{{"version", format_version}, {"tokens", tokens_}}.dump(0) + '\n';
  }

 private:
  Tokens kind_;
  std::vector<std::string> tokens_;
  std::unordered_map<std::string, int64_t> ids_;
};

}  // namespace

int64_t checked_id(const Tokenizer& tokenizer, int64_t id) {
  if (id < 0 || id >= tokenizer.size()) throw Error("id {} is out of range for {} tokens", id, tokenizer.size());
  return id;
}

std::unique_ptr<Tokenizer> train_tokenizer(Tokens kind, const std::vector<std::string>& lines, int64_t vocab) {
  if (vocab != 0 && vocab <= first_text_id) throw Error("a vocabulary of {} leaves no room for text", vocab);
  if (std::ranges::all_of(lines, [](const std::string& line) { return trim(line).empty(); })) {
    throw Error("there is no text to train a tokenizer on");
  }
  std::vector<std::string> normal(lines.size());
  std::ranges::transform(lines, normal.begin(), nfc);
  if (kind == Tokens::subword) return train_subwords(normal, vocab);

  std::map<std::string, int64_t> counts;
  for (const std::string& line : normal) {
    for (const std::string& token : split(kind, line)) ++counts[token];
  }
  std::vector<std::pair<std::string, int64_t>> ranked(counts.begin(), counts.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  std::vector<std::string> tokens(vocab == 0 ? std::ssize(ranked)
                                             : std::min(std::ssize(ranked), vocab - first_text_id));
  for (size_t i = 0; i < tokens.size(); ++i) tokens[i] = ranked[i].first;
  return std::make_unique<Vocabulary>(kind, std::move(tokens));
}

std::unique_ptr<Tokenizer> load_tokenizer(Tokens kind, std::string_view bytes) {
  if (kind == Tokens::subword) return load_subwords(bytes);
  try {
    const auto json = nlohmann::json::parse(bytes);
    if (json.at("version") != format_version) {
      throw Error("the vocabulary has format version {}, but this Reel reads {}", json["version"].dump(),
                  format_version);
    }
    return std::make_unique<Vocabulary>(kind, json.at("tokens"));
  } catch (const nlohmann::json::exception& error) {
    throw Error("the vocabulary is damaged: {}", error.what());
  }
}

}  // namespace reel::text
