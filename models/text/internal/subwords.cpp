#include <reel/core/error.h>
#include <reel/models/text/internal/subwords.h>
#include <reel/models/text/internal/unicode.h>
#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace reel::text {
namespace {

class Subwords : public Tokenizer {
 public:
  Subwords(const TokenRules& rules, std::string_view bytes) : Tokenizer({rules}) {
    check_sentencepiece(processor_.LoadFromSerializedProto(bytes));
  }

  int64_t size() const override { return processor_.GetPieceSize(); }
  std::string serialize() const override { return first_line(rules()) + processor_.serialized_model_proto(); }

  std::vector<int64_t> encode(std::string_view text) const override {
    std::vector<int> ids;
    check_sentencepiece(processor_.Encode(rules().normalize(text), &ids));
    return {ids.begin(), ids.end()};
  }

  bool knows(std::string_view text) const override {
    // A tab is a single byte however often training saw it.
    const auto is_unseen = [&](int64_t id) { return processor_.IsByte(static_cast<int>(id)) && token(id) != "\t"; };
    return std::ranges::none_of(encode(text), is_unseen);
  }

  std::string decode(const std::vector<int64_t>& ids) const override {
    std::vector<int> narrow(ids.size());
    std::ranges::transform(ids, narrow.begin(), [&](int64_t id) { return static_cast<int>(checked_id(*this, id)); });
    std::string text;
    check_sentencepiece(processor_.Decode(narrow, &text));
    return text;
  }

  std::string token(int64_t id) const override {
    const std::string& piece = processor_.IdToPiece(static_cast<int>(checked_id(*this, id)));
    if (processor_.IsByte(static_cast<int>(id))) {
      return {static_cast<char>(std::stoi(piece.substr(1), nullptr, 16))};  // <0x41>
    }
    return replaced(piece, "\u2581", " ");
  }

 private:
  sentencepiece::SentencePieceProcessor processor_;
};

/// SentencePiece skips a line past this many bytes, so such a line goes in pieces.
constexpr size_t longest_piece = 4000;

/// SentencePiece skips a line that has this one, too. It is left to single bytes.
constexpr std::string_view reserved_character = "\u2585";

class LineIterator : public sentencepiece::SentenceIterator {
 public:
  explicit LineIterator(const std::vector<std::string>& lines) : lines_(lines) { Next(); }

  bool done() const override { return piece_.empty(); }
  const std::string& value() const override { return piece_; }
  sentencepiece::util::Status status() const override { return {}; }

  void Next() final {
    while (rest_.empty() && next_ < lines_.size()) rest_ = lines_[next_++];
    const std::string_view piece = head(rest_, longest_piece);
    rest_.remove_prefix(piece.size());
    piece_ = replaced(piece, reserved_character, " ");
  }

 private:
  const std::vector<std::string>& lines_;
  size_t next_ = 0;
  std::string_view rest_;
  std::string piece_;
};

}  // namespace

std::unique_ptr<Tokenizer> train_subwords(const TokenRules& rules, const std::vector<std::string>& lines,
                                          int64_t vocab) {
  std::unordered_set<char32_t> alphabet{U' '};
  int64_t bytes = 0;
  for (const std::string& line : lines) {
    for (char32_t c : code_points(line)) alphabet.insert(c);
    bytes += std::ssize(line);
  }
  const auto is_learnable = [](char32_t c) { return !is_space(c) && c != U'\u2581' && c != U'\u2585'; };
  if (std::ranges::none_of(alphabet, is_learnable)) {
    throw Error("there is no text to learn subwords from, but for characters that they reserve; use char tokens");
  }
  const int64_t least = first_text_id + 256 + std::ssize(alphabet);
  // A merge for each 400 bytes leaves every subword enough examples to learn from.
  if (vocab == 0) vocab = least + std::min<int64_t>(bytes / 400, 8000);
  if (vocab < least) {
    throw Error("a vocabulary of {} is too small for these subwords: the characters and bytes take {}", vocab, least);
  }
  const std::unordered_map<std::string, std::string> settings = {
      {"model_type", "bpe"},
      {"vocab_size", std::to_string(vocab)},
      {"hard_vocab_limit", "false"},
      // These four keep the text as it is.
      {"normalization_rule_name", "identity"},
      {"remove_extra_whitespaces", "false"},
      {"byte_fallback", "true"},
      {"character_coverage", "1"},
      {"pad_id", std::to_string(pad_id)},
      {"unk_id", std::to_string(unknown_id)},
      {"bos_id", std::to_string(start_id)},
      {"eos_id", std::to_string(end_id)},
      {"unk_surface", "<unk>"},
      {"num_threads", "1"},  // for the same bytes each time
      {"minloglevel", "2"},
  };
  LineIterator iterator(lines);
  std::string model;
  check_sentencepiece(sentencepiece::SentencePieceTrainer::Train(settings, &iterator, &model));
  return load_subwords(rules, model);
}

std::unique_ptr<Tokenizer> load_subwords(const TokenRules& rules, std::string_view bytes) {
  return std::make_unique<Subwords>(rules, bytes);
}

}  // namespace reel::text
