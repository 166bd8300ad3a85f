// The files that a folder may have in place of tokenizer.json.
#include <reel/models/text/internal/pipeline/description.h>
#include <reel/models/text/internal/pipeline/sentencepiece_file.h>
#include <reel/models/text/internal/unicode.h>

#include <algorithm>

namespace reel::text::pipeline {
namespace {

using Pieces = std::vector<SentencePieceFile::Piece>;

Strings lines_in(std::string_view bytes) {
  if (!is_utf8(bytes)) throw Error("it is not UTF-8");
  Strings lines = split_at(replaced(bytes, "\r\n", "\n"), '\n');
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

TokenTable wordpiece_table(std::string_view bytes) {
  Strings tokens = lines_in(bytes);
  for (std::string& token : tokens) token.resize(token.size() - trailing_white_space(token));
  return TokenTable::from_list(std::move(tokens));
}

TokenTable bpe_table(const TokenizerFiles& files) {
  const Json vocab = files.json("vocab.json");
  TokenTable table = in_file("vocab.json", [&] { return TokenTable::from_json(vocab); });
  const std::string& merges = files.at("merges.txt");
  in_file("merges.txt", [&] {
    for (const std::string& line : lines_in(merges)) table.add_merge(line);
  });
  return table;
}

/// SentencePiece stores no merges. Any two pieces that make a third may merge, in the order of that third's id.
void derive_merges(TokenTable& table) {
  for (int64_t id = 0; id < std::ssize(table.tokens); ++id) {
    const std::string_view token = table.tokens[id];
    table.ids.for_each_match(token, [&](const Trie::Match& left) {
      const int64_t right = left.size < token.size() ? table.ids.find(token.substr(left.size)) : -1;
      if (right >= 0) table.merges.push_back({left.id, right, id});
    });
  }
}

/// XLM-R keeps fairseq's ids: four control tokens in place of SentencePiece's three, and the mask last.
void renumber_for_fairseq(Pieces& pieces, const TokenizerSettings& settings) {
  constexpr int64_t own_controls = 3;
  const auto piece_for = [&](const std::string& role) {
    if (!settings.named.contains(role)) throw Error("the tokenizer's class needs a {}", role);
    return SentencePieceFile::Piece{settings.named.at(role).content};
  };
  pieces.erase(pieces.begin(), pieces.begin() + std::min(own_controls, std::ssize(pieces)));
  pieces.insert(pieces.begin(),
                {piece_for("bos_token"), piece_for("pad_token"), piece_for("eos_token"), piece_for("unk_token")});
  pieces.push_back(piece_for("mask_token"));
}

void take_sentencepiece(std::string_view bytes, const TokenizerClass& kind, Description& description) {
  SentencePieceFile file(bytes);
  const bool is_bpe = kind.model == "BPE";
  TokenizerSettings& settings = description.settings;
  settings.additional.clear();
  for (const SentencePieceFile::Piece& piece : file.pieces) {
    if (!is_utf8(piece.text)) throw Error("one of its pieces is not UTF-8");
    if (piece.is_control || (is_bpe && piece.is_user_defined)) settings.additional.push_back({piece.text});
  }

  if (kind.name == "XLMRobertaTokenizer") renumber_for_fairseq(file.pieces, settings);
  if (kind.name == "T5Tokenizer") {
    const Strings extra = sentinels(settings.config);
    for (size_t i = extra.size(); i > 0; --i) file.pieces.push_back({extra[i - 1]});
  }

  Strings tokens;
  std::vector<double> scores;
  for (SentencePieceFile::Piece& piece : file.pieces) {
    tokens.push_back(std::move(piece.text));
    scores.push_back(piece.score);
  }
  description.table = TokenTable::from_list(std::move(tokens));
  if (is_bpe) {
    derive_merges(description.table);
  } else {
    description.table.scores = std::move(scores);
  }
  description.stages.normalizer = precompiled_step(file.character_map);
}

}  // namespace

void read_older_vocabulary(const TokenizerFiles& files, Description& description) {
  const TokenizerClass& kind = class_named(files.class_name);
  if (kind.older_files.empty()) throw Error("it has no {}", tokenizer_file);
  const std::string name = words(kind.older_files).front();
  const std::string& bytes = files.at(name);
  if (name == "vocab.json") {
    description.table = bpe_table(files);
  } else if (name == "vocab.txt") {
    description.table = in_file(name, [&] { return wordpiece_table(bytes); });
  } else {
    in_file(name, [&] { take_sentencepiece(bytes, kind, description); });
  }
}

}  // namespace reel::text::pipeline
