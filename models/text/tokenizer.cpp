#include <reel/core/error.h>
#include <reel/models/text/internal/pipeline/pretrained.h>
#include <reel/models/text/internal/sample.h>
#include <reel/models/text/internal/subwords.h>
#include <reel/models/text/internal/unicode.h>
#include <reel/models/text/internal/window_decoding.h>
#include <reel/models/text/tokenizer.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>
#include <unordered_map>

namespace reel::text {
namespace {

using OrderedJson = nlohmann::ordered_json;

constexpr int own_format_version = 1;  // of the kinds that Reel trains
constexpr std::array kind_names{"subword", "char", "word"};
constexpr int64_t usual_vocab = 50'000;
constexpr int64_t most_counted = 2'000'000;  // distinct words at a time

/// Two spaces in a row have an empty word between them, so that joining the words gives the text back.
std::vector<std::string> cut(Tokens kind, const std::string& text) {
  std::vector<std::string> tokens;
  if (kind == Tokens::character) {
    for (char32_t c : code_points(text)) tokens.push_back(to_utf8({&c, 1}));
    return tokens;
  }
  return text.empty() ? tokens : split_at(text, ' ');
}

/// Characters or words, from a list.
class Vocabulary : public Tokenizer {
 public:
  Vocabulary(const TokenRules& rules, std::vector<std::string> tokens)
      : Tokenizer({rules}), tokens_(std::move(tokens)) {
    for (int64_t id = first_text_id; const std::string& token : tokens_) ids_[token] = id++;
  }

  int64_t size() const override { return first_text_id + std::ssize(tokens_); }

  std::vector<int64_t> encode(std::string_view text) const override {
    std::vector<int64_t> ids;
    for (const std::string& token : cut(rules().kind, rules().normalize(text))) {
      const auto found = ids_.find(token);
      ids.push_back(found == ids_.end() ? unknown_id : found->second);
    }
    return ids;
  }

  std::string decode(const std::vector<int64_t>& ids) const override {
    std::string text;
    for (bool first = true; int64_t id : ids) {
      if (id == pad_id || id == start_id || id == end_id) continue;
      if (!std::exchange(first, false) && rules().kind == Tokens::word) text += ' ';
      text += token(id);
    }
    return text;
  }

  std::string token(int64_t id) const override {
    constexpr std::array controls{"<pad>", "<unk>", "<s>", "</s>"};
    return checked_id(*this, id) < first_text_id ? controls.at(id) : tokens_[id - first_text_id];
  }

  std::vector<std::string> split(std::string_view text) const override {
    return cut(rules().kind, rules().kind == Tokens::word ? nfc(text) : rules().normalize(text));
  }

  std::string serialize() const override { return first_line(rules()) + OrderedJson(tokens_).dump(0) + '\n'; }

 private:
  std::vector<std::string> tokens_;
  std::unordered_map<std::string, int64_t> ids_;
};

std::vector<std::string> commonest_tokens(const TokenRules& rules, const Lines& lines, int64_t most) {
  std::unordered_map<std::string, int64_t> counts;
  for (int64_t i = 0, rare = 0; i < lines.count; ++i) {
    for (const std::string& token : cut(rules.kind, rules.normalize(lines.line(i)))) ++counts[token];
    if (std::ssize(counts) < std::max(most_counted, 2 * most)) continue;
    // The rarest words of a huge text would fill the memory, and are far from having an id.
    std::erase_if(counts, [bar = ++rare](const auto& entry) { return entry.second <= bar; });
  }
  std::vector<std::pair<int64_t, std::string_view>> ranked;
  ranked.reserve(counts.size());
  for (const auto& [token, count] : counts) ranked.emplace_back(-count, token);
  std::ranges::sort(ranked);
  std::vector<std::string> tokens(std::min(std::ssize(ranked), most));
  for (size_t i = 0; i < tokens.size(); ++i) tokens[i] = ranked[i].second;
  return tokens;
}

size_t median(std::vector<size_t> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[values.size() / 2];
}

}  // namespace

std::string TokenRules::normalize(std::string_view text) const {
  const auto form = decompose ? nfd : nfc;
  return lowercase ? form(text::lowercase(nfc(text))) : form(text);
}

Framed Tokenizer::frame(const std::vector<int64_t>& first, const std::vector<int64_t>* second) const {
  Framed framed;
  const auto append = [&](const std::vector<int64_t>& part, int64_t segment) {
    framed.ids.insert(framed.ids.end(), part.begin(), part.end());
    if (controls().end >= 0) framed.ids.push_back(controls().end);
    framed.segments.resize(framed.ids.size(), segment);
  };
  append(first, 0);
  if (second) append(*second, 1);
  return framed;
}

bool Tokenizer::knows(std::string_view text) const { return std::ranges::count(encode(text), controls().unknown) == 0; }

std::vector<std::string> Tokenizer::split(std::string_view text) const {
  std::vector<std::string> tokens;
  for (int64_t id : encode(text)) tokens.push_back(token(id));
  return tokens;
}

std::unique_ptr<Decoding> Tokenizer::decoding() const { return std::make_unique<WindowDecoding>(*this); }

std::string Tokenizer::serialize() const {
  throw Error("this tokenizer cannot be saved, since its class does not override `serialize`");
}

const std::map<std::string, std::string>& Tokenizer::files() const {
  static const std::map<std::string, std::string> none;
  return none;
}

std::string Tokenizer::chat_template() const { return {}; }

std::map<std::string, std::string> Tokenizer::special_tokens() const { return {}; }

std::string first_line(const TokenRules& rules) {
  const OrderedJson json{{"version", own_format_version},
                         {"kind", kind_names.at(static_cast<size_t>(rules.kind))},
                         {"lowercase", rules.lowercase},
                         {"decompose", rules.decompose}};
  return json.dump() + '\n';
}

int64_t checked_id(const Tokenizer& tokenizer, int64_t id) {
  if (id < 0 || id >= tokenizer.size()) throw Error("id {} is out of range for {} tokens", id, tokenizer.size());
  return id;
}

Tokens suitable_tokens(const Lines& lines) {
  std::vector<size_t> line_lengths, word_counts, word_lengths;
  std::set<std::string> distinct;
  for (const std::string& line : sample(lines, 1 << 18)) {
    const std::vector<std::string> all = words(nfc(line));
    line_lengths.push_back(code_points(nfc(line)).size());
    word_counts.push_back(all.size());
    for (const std::string& word : all) word_lengths.push_back(code_points(word).size());
    distinct.insert(all.begin(), all.end());
  }
  const bool is_closed_set = distinct.size() <= 500 && word_lengths.size() >= 10 * distinct.size();
  if (is_closed_set && median(word_counts) > 1 && median(word_lengths) <= 3) return Tokens::word;
  return median(word_counts) <= 2 && median(line_lengths) <= 30 ? Tokens::character : Tokens::subword;
}

bool is_hangul(const Lines& lines) {
  int64_t letters = 0;
  int64_t syllables = 0;
  for (const std::string& line : sample(lines, 1 << 18)) {
    const std::u32string characters = code_points(nfc(line));
    letters += std::ranges::count_if(characters, is_letter);
    syllables += std::ranges::count_if(characters, is_hangul_syllable);
  }
  return 2 * syllables > letters;
}

std::unique_ptr<Tokenizer> train_tokenizer(const TokenRules& rules, const Lines& lines, int64_t vocab) {
  if (vocab != 0 && vocab <= first_text_id) throw Error("a vocabulary of {} leaves no room for text", vocab);
  if (vocab > max_vocab) throw Error("a vocabulary of {} is past the limit of {}", vocab, max_vocab);
  std::vector<std::string> some = sample(lines, rules.kind == Tokens::subword ? 8 << 20 : 1 << 16);
  if (std::ranges::all_of(some, [](const std::string& line) { return trim(line).empty(); })) {
    throw Error("there is no text to train a tokenizer on");
  }
  if (rules.kind != Tokens::subword) {
    const int64_t most = (vocab == 0 ? usual_vocab : vocab) - first_text_id;
    return std::make_unique<Vocabulary>(rules, commonest_tokens(rules, lines, most));
  }
  for (std::string& line : some) line = rules.normalize(line);
  return train_subwords(rules, some, vocab);
}

std::unique_ptr<Tokenizer> load_tokenizer(std::string_view bytes) try {
  const auto json = pipeline::parse_json(bytes.substr(0, bytes.find('\n')));
  const auto& version = json.at("version");
  if (version != own_format_version && version != pipeline::format_version) {
    throw Error("the tokenizer has format version {}, but this Reel reads up to version {}", version.dump(),
                pipeline::format_version);
  }
  const std::string kind = json.at("kind");
  const std::string_view contents = bytes.substr(bytes.find('\n') + 1);
  if (kind == "pretrained" && version == pipeline::format_version) {
    return pipeline::open(pipeline::TokenizerFiles::deserialize(json, contents));
  }
  if (kind == "pretrained") return pipeline::open(pipeline::from_version_1(contents));
  if (version != own_format_version) {
    throw Error("the tokenizer has format version {}, which has no kind '{}'", version.dump(), kind);
  }
  const auto* name = std::ranges::find(kind_names, kind);
  if (name == kind_names.end()) throw Error("the tokenizer is of the kind '{}', which this Reel does not know", kind);
  const TokenRules rules{static_cast<Tokens>(name - kind_names.begin()), json.at("lowercase"), json.at("decompose")};
  if (rules.kind == Tokens::subword) return load_subwords(rules, contents);
  return std::make_unique<Vocabulary>(rules, nlohmann::json::parse(contents));
} catch (const OrderedJson::exception& error) {
  throw Error("the tokenizer is damaged: {}", error.what());
}

std::unique_ptr<Tokenizer> with_rules(const Tokenizer& subwords, const TokenRules& rules) {
  const std::string bytes = subwords.serialize();
  return load_subwords(rules, std::string_view(bytes).substr(bytes.find('\n') + 1));
}

}  // namespace reel::text
