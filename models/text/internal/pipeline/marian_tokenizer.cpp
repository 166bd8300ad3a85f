// Marian's tokenizer (OPUS-MT). SentencePiece gives the pieces, with a model for each side, and vocab.json their ids.
#include <reel/models/text/internal/pipeline/decoder.h>
#include <reel/models/text/internal/pipeline/pretrained.h>
#include <reel/models/text/internal/pipeline/token_model.h>
#include <reel/models/text/internal/subwords.h>
#include <reel/models/text/internal/unicode.h>
#include <sentencepiece_processor.h>

#include <algorithm>
#include <set>

namespace reel::text::pipeline {
namespace {

struct MarianVocabulary {
  TokenTable table;
  std::map<std::string, AddedToken> added{};  ///< by content
  std::set<int64_t> special{};
  Controls controls{};
};

MarianVocabulary marian_vocabulary(const Json& vocab, const TokenizerSettings& settings) {
  MarianVocabulary vocabulary{TokenTable::from_json(vocab)};
  Strings& tokens = vocabulary.table.tokens;
  const auto add = [&](AddedToken token) {
    if (token.single_word) throw Error("Reel lacks single_word for Marian's added token {}", token.content);
    if (vocabulary.added.contains(token.content)) return;
    token.id = vocabulary.table.ids.find(token.content);
    if (token.id < 0) {
      token.id = std::ssize(tokens);
      tokens.push_back(token.content);
    }
    vocabulary.added[token.content] = token;
  };
  for (const auto& [id, token] : settings.listed) add(token);
  for (const AddedToken& token : settings.special_tokens()) {
    add(token);
    vocabulary.special.insert(vocabulary.added.at(token.content).id);
  }

  const auto id_for = [&](const std::string& role) {
    if (!settings.named.contains(role)) throw Error("Marian's tokenizer needs a {}", role);
    return vocabulary.added.at(settings.named.at(role).content).id;
  };
  const int64_t pad = id_for("pad_token");
  const int64_t unknown = id_for("unk_token");
  vocabulary.controls = {.pad = pad, .unknown = unknown, .start = pad, .end = id_for("eos_token"), .mask = unknown};
  return vocabulary;
}

class MarianTokenizer final : public Pretrained {
 public:
  MarianTokenizer(const TokenizerFiles& files, const TokenizerSettings& settings, MarianVocabulary vocabulary,
                  bool has_own_vocabulary, bool cleans_up)
      : Pretrained(files, settings, vocabulary.controls), vocabulary_(std::move(vocabulary)), cleans_up_(cleans_up) {
    load_model(files, files.side == Side::target ? "target.spm" : "source.spm", cutter_);
    // With one vocabulary for both sides, transformers decodes either with the source's model.
    load_model(files, has_own_vocabulary ? "target.spm" : "source.spm", joiner_);
    std::vector<AddedToken> added;
    added.reserve(vocabulary_.added.size());
    for (const auto& [content, token] : vocabulary_.added) added.push_back(token);
    added_ = AddedTokens(std::move(added));
  }

  int64_t size() const override { return std::ssize(vocabulary_.table.tokens); }

  Ids encode(std::string_view text) const override {
    if (!is_utf8(text)) throw Error("the text is not UTF-8");
    Ids ids;
    for (const AddedTokens::Part& part : added_.split(text)) {
      if (part.id >= 0) {
        ids.push_back(part.id);
      } else {
        cut(part.text, ids);
      }
    }
    return ids;
  }

  /// One end token follows both texts.
  Framed frame(const Ids& first, const Ids* second) const override {
    Framed framed{first, Ids(first.size() + 1, 0)};
    if (second) framed.ids.insert(framed.ids.end(), second->begin(), second->end());
    framed.ids.push_back(controls().end);
    framed.segments.resize(framed.ids.size(), 1);
    return framed;
  }

  std::string token(int64_t id) const override {
    const std::string& piece = vocabulary_.table.tokens[checked_id(*this, id)];
    if (const std::optional<char> byte = fallback_byte(piece)) return {*byte};
    return replaced(piece, space_mark, " ");
  }

  std::unique_ptr<Decoding> decoding() const override { return std::make_unique<Stream>(*this); }

 private:
  /// A special token has a space after it, and the text has no whitespace at either end.
  class Stream : public Decoding {
   public:
    explicit Stream(const MarianTokenizer& owner) : owner_(owner) {}

    std::string add(int64_t id) override {
      if (owner_.is_silent(id)) return {};
      const std::string all = bytes_ + bytes_for(id);
      const size_t ready = all.size() - unfinished_bytes(all);
      bytes_ = all.substr(ready);
      return polished(mended(std::string_view(all).substr(0, ready)), false);
    }

    std::string finish() override { return polished(mended(std::exchange(bytes_, {})), true); }

   private:
    std::string bytes_for(int64_t id) {
      std::string bytes = owner_.token(id);
      if (owner_.vocabulary_.special.contains(id)) {
        is_at_start_of_run_ = true;
        return bytes + ' ';
      }
      // SentencePiece drops the mark that starts a run of pieces, but only from a piece that it knows.
      const std::string& piece = owner_.vocabulary_.table.tokens[id];
      const int own_id = owner_.joiner_.PieceToId(piece);
      if (owner_.joiner_.IsControl(own_id)) return {};
      if (is_at_start_of_run_ && piece.starts_with(space_mark) && !owner_.joiner_.IsUnknown(own_id)) bytes.erase(0, 1);
      is_at_start_of_run_ = is_at_start_of_run_ && bytes.empty();
      return bytes;
    }

    /// Holds whitespace back until more text follows it.
    std::string polished(std::string_view text, bool is_last) {
      std::string ready;
      for (const char32_t c : code_points(text)) {
        if (is_space(c) && !has_begun_) continue;
        has_begun_ = true;
        spaces_ += c;
        if (!is_space(c)) ready += to_utf8(std::exchange(spaces_, {}));
      }
      return owner_.cleans_up_ ? clean_up_.add(std::move(ready), is_last) : ready;
    }

    const MarianTokenizer& owner_;
    bool is_at_start_of_run_ = true;
    bool has_begun_ = false;
    std::string bytes_;  // of an unfinished character
    std::u32string spaces_;
    CleanUp clean_up_;
  };

  static void load_model(const TokenizerFiles& files, const std::string& name,
                         sentencepiece::SentencePieceProcessor& processor) {
    const std::string& bytes = files.at(name);
    in_file(name, [&] { check_sentencepiece(processor.LoadFromSerializedProto(bytes)); });
  }

  void cut(std::string_view text, Ids& ids) const {
    const auto add = [&](std::string_view piece) {
      const int64_t id = vocabulary_.table.ids.find(piece);
      ids.push_back(id >= 0 ? id : controls().unknown);
    };
    // A code such as >>fr<< picks the target language of a multilingual model.
    constexpr std::string_view end_of_code = "<<";
    if (const size_t end = text.starts_with(">>") ? text.find(end_of_code) : text.npos; end != text.npos) {
      add(text.substr(0, end + end_of_code.size()));
      text.remove_prefix(end + end_of_code.size());
    }
    Strings pieces;
    check_sentencepiece(cutter_.Encode(text, &pieces));
    for (const std::string& piece : pieces) add(piece);
  }

  MarianVocabulary vocabulary_;
  bool cleans_up_;
  AddedTokens added_;
  sentencepiece::SentencePieceProcessor cutter_;
  sentencepiece::SentencePieceProcessor joiner_;
};

}  // namespace

std::unique_ptr<Tokenizer> open_marian(const TokenizerFiles& files) {
  const TokenizerSettings settings(files, Json::object());
  bool has_own_vocabulary = false;
  bool cleans_up = false;
  in_file(settings_file, [&] {
    if (!member(settings.config, "sp_model_kwargs").empty()) throw Error("Reel lacks the setting sp_model_kwargs");
    has_own_vocabulary = flag(settings.config, "separate_vocabs", false) && files.side == Side::target;
    cleans_up = flag(settings.config, "clean_up_tokenization_spaces", false);
  });
  const std::string name = has_own_vocabulary ? "target_vocab.json" : "vocab.json";
  if (!files.has(name)) throw Error("it has no {}", name);
  const Json vocab = files.json(name);
  MarianVocabulary vocabulary = in_file(name, [&] { return marian_vocabulary(vocab, settings); });
  return std::make_unique<MarianTokenizer>(files, settings, std::move(vocabulary), has_own_vocabulary, cleans_up);
}

}  // namespace reel::text::pipeline
