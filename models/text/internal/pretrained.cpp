#include <reel/core/error.h>
#include <reel/models/text/internal/pretrained.h>
#include <reel/models/text/internal/subwords.h>
#include <reel/models/text/internal/unicode.h>
#include <reel/models/text/internal/unigram.h>
#include <reel/models/text/internal/wordpiece.h>
#include <sentencepiece_processor.h>

#include <bitset>
#include <nlohmann/json.hpp>
#include <optional>

namespace reel::text {
namespace {

using Ids = std::vector<int64_t>;
using Json = nlohmann::json;

constexpr int64_t most_tokens = 1'000'000;

/// Finds some tokens whole: the leftmost, and of those the longest.
class Finder {
 public:
  void add(const std::string& token, int64_t id) {
    if (!token.empty()) tokens_[token] = id, first_bytes_[static_cast<unsigned char>(token[0])] = true;
  }

  /// Calls `cut` on the text between them.
  template <class Cut>
  void operator()(std::string_view text, Ids& ids, const Cut& cut) const {
    size_t done = 0;
    for (size_t at = 0; at < text.size(); ++at) {
      if (at < done || !first_bytes_[static_cast<unsigned char>(text[at])]) continue;
      const std::pair<const std::string, int64_t>* longest = nullptr;
      for (const auto& entry : tokens_) {
        if (text.substr(at).starts_with(entry.first)) longest = &entry;
      }
      if (!longest) continue;
      cut(text.substr(done, at - done));
      ids.push_back(longest->second);
      done = at + longest->first.size();
    }
    cut(text.substr(done));
  }

 private:
  std::map<std::string, int64_t> tokens_;
  std::bitset<256> first_bytes_;
};

Controls controls_of(const Description& d) {
  const auto id = [&](const char* token) {
    if (!d.literal.contains(token)) throw Error("the tokenizer lacks {}, which {} has", token, d.family);
    return d.literal.at(token);
  };
  if (d.family == "bert") return {id("[PAD]"), id("[UNK]"), id("[CLS]"), id("[SEP]"), id("[MASK]")};
  if (d.family == "albert") return {id("<pad>"), id("<unk>"), id("[CLS]"), id("[SEP]"), id("[MASK]")};
  if (d.family == "t5") return {id("<pad>"), id("<unk>"), id("<pad>"), id("</s>"), id("<unk>")};
  throw Error("the tokenizer is of the family '{}', which this Reel does not know", d.family);
}

class Pretrained : public Tokenizer {
 public:
  explicit Pretrained(Description description)
      : Tokenizer({{}, controls_of(description), true, description.truncates_start}), d_(std::move(description)) {
    d_.family == "bert" ? take_wordpieces() : take_sentencepieces();
    for (const auto* added : {&d_.literal, &d_.normalized}) {
      for (const auto& [token, id] : *added) {
        if (id < 0 || id >= most_tokens) throw Error("the tokenizer gives {} the id {}", token, id);
        tokens_.resize(std::max(size(), id + 1));
        tokens_[id] = wordpiece_ ? ' ' + token : token;
        added == &d_.literal ? literal_.add(token, id) : normalized_.add(normalize(token), id);
      }
    }
  }

  int64_t size() const final { return std::ssize(tokens_); }
  std::string token(int64_t id) const override { return tokens_[checked_id(*this, id)]; }

  Ids encode(std::string_view text) const override {
    Ids ids;
    literal_(text, ids, [&](std::string_view given) {
      normalized_(normalize(given), ids, [&](std::string_view rest) { cut(rest, ids); });
    });
    return ids;
  }

  std::string decode(const Ids& ids) const override {
    std::string text;
    for (int64_t id : ids) {
      if (id != controls().pad && id != controls().start && id != controls().end) text += token(id);
    }
    return text.substr(text.starts_with(' ') ? 1 : 0);
  }

  std::vector<std::string> split(std::string_view text) const override {
    std::vector<std::string> tokens;
    for (int64_t id : encode(text)) tokens.push_back(token(id));
    return tokens;
  }

  /// A line of JSON, and then the normalizer's bytes.
  std::string contents() const override {
    const Json json{{"family", d_.family},
                    {"lowercase", d_.lowercase},
                    {"strip_accents", d_.strip_accents},
                    {"isolate_ideographs", d_.isolate_ideographs},
                    {"pieces", d_.pieces},
                    {"scores", d_.scores},
                    {"literal", d_.literal},
                    {"normalized", d_.normalized}};
    return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n' + d_.normalizer;
  }

 private:
  void take_wordpieces() {
    wordpiece_.emplace(d_.pieces, controls().unknown);
    for (const std::string& piece : d_.pieces)
      tokens_.push_back(piece.starts_with("##") ? piece.substr(2) : ' ' + piece);
  }

  void take_sentencepieces() {
    unigram_.emplace(d_.pieces, d_.scores, controls().unknown);
    for (const std::string& piece : d_.pieces) tokens_.push_back(replaced(piece, "\u2581", " "));
    check_sentencepiece(normalizer_.LoadFromSerializedProto(d_.normalizer));
  }

  std::string normalize(std::string_view given) const {
    std::string text = wordpiece_ ? cleaned(given, d_.isolate_ideographs) : std::string(given);
    if (d_.family == "albert") text = replaced(replaced(text, "``", "\""), "''", "\"");
    if (d_.strip_accents) text = without_accents(text, !wordpiece_);
    return d_.lowercase ? lowercase(text) : text;
  }

  void cut(std::string_view text, Ids& ids) const {
    if (wordpiece_) wordpiece_->cut(text, ids);
    if (!unigram_) return;
    if (!is_utf8(text)) throw Error("the text is not UTF-8");
    std::vector<std::string> parts;  // SentencePiece 0.1 gives normalized text only as pieces
    check_sentencepiece(normalizer_.Encode(text, &parts));
    std::string normal;
    for (const std::string& part : parts) normal += part;
    for (const std::string& word : words(replaced(normal, "\u2581", " "))) unigram_->cut("\u2581" + word, ids);
  }

  Description d_;
  Finder literal_, normalized_;
  std::vector<std::string> tokens_;  // one that starts a word starts with a space
  std::optional<WordPiece> wordpiece_;
  std::optional<Unigram> unigram_;
  sentencepiece::SentencePieceProcessor normalizer_;
};

}  // namespace

std::unique_ptr<Tokenizer> make_pretrained(Description description) {
  return std::make_unique<Pretrained>(std::move(description));
}

std::unique_ptr<Tokenizer> load_pretrained(std::string_view bytes) {
  const std::string_view line = bytes.substr(0, bytes.find('\n'));
  const Json json = Json::parse(line);
  return make_pretrained({json.at("family"), json.at("lowercase"), json.at("strip_accents"),
                          json.at("isolate_ideographs"), json.at("pieces"), json.at("scores"),
                          std::string(bytes.substr(std::min(line.size() + 1, bytes.size()))), json.at("literal"),
                          json.at("normalized")});
}

}  // namespace reel::text
