// A folder has tokenizer.json or, if it is older, only vocab.txt or spiece.model.
#include <reel/models/pretrained/internal/folder.h>
#include <reel/models/text/internal/pretrained.h>
#include <reel/models/text/internal/subwords.h>
#include <reel/models/text/lines.h>
#include <sentencepiece_processor.h>

namespace reel::pretrained {
namespace {

using text::Description;

std::string from_base64(std::string_view text) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  for (size_t bits = 0, count = 0; char digit : text.substr(0, text.find('='))) {
    bits = bits << 6 | (digits.find(digit) & 63), count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

/// A field of a protocol buffer that holds bytes or a message.
std::string field(int number, const std::string& bytes) {
  std::string head(1, static_cast<char>(number << 3 | 2));
  size_t size = bytes.size();
  for (; size >= 0x80; size >>= 7) head += static_cast<char>(size | 0x80);
  return head + static_cast<char>(size) + bytes;
}

/// The least ModelProto that SentencePiece reads, around the table of characters in a normalizer of tokenizer.json.
std::string as_sentencepiece(const Json& normalizer) {
  const std::string is_unknown{3 << 3, 2};
  std::string proto = field(1, field(1, "<unk>") + is_unknown) + field(1, field(1, "\u2581"));
  for (const Json& step : normalizer.contains("normalizers") ? normalizer["normalizers"] : Json::array({normalizer})) {
    if (step.contains("precompiled_charsmap"))
      proto += field(3, field(2, from_base64(step["precompiled_charsmap"].get<std::string>())));
  }
  return proto;
}

void read_json(const Json& file, Description& d) {
  for (const Json& token : file.at("added_tokens")) {
    const bool is_literal = token.value("special", false) || !token.value("normalized", true);
    (is_literal ? d.literal : d.normalized)[token.at("content")] = token.at("id");
  }
  const Json& vocab = file.at("model").at("vocab");
  const std::string type = file["model"].value("type", vocab.is_array() ? "Unigram" : "WordPiece");
  if (type != (d.family == "bert" ? "WordPiece" : "Unigram"))
    throw Error("its tokenizer is a {}, unlike {}'s own", type, d.family);
  if (d.family != "bert") {
    for (const Json& entry : vocab) d.pieces.push_back(entry.at(0)), d.scores.push_back(entry.at(1));
    d.normalizer = as_sentencepiece(file.at("normalizer"));
    return;
  }
  for (const auto& [piece, place] : vocab.items()) {
    const size_t id = place;
    if (id > 2 * vocab.size()) throw Error("tokenizer.json gives {} the id {}", piece, place.dump());
    d.pieces.resize(std::max(d.pieces.size(), id + 1));
    d.pieces[id] = piece;
  }
}

void read_vocabulary(const Folder& folder, Description& d) {
  d.pieces = text::split_lines(folder.read("vocab.txt"), "vocab.txt");
  for (const char* token : {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"}) {
    const auto found = std::ranges::find(d.pieces, token);
    if (found != d.pieces.end()) d.literal[token] = found - d.pieces.begin();
  }
}

void read_sentencepiece(const Folder& folder, int64_t extra_ids, Description& d) {
  d.normalizer = folder.read("spiece.model");
  sentencepiece::SentencePieceProcessor processor;
  text::check_sentencepiece(processor.LoadFromSerializedProto(d.normalizer));
  for (int id = 0; id < processor.GetPieceSize(); ++id) {
    // ALBERT keeps a comma apart from a digit before it. tokenizer.json has this penalty in its scores already.
    const std::string& piece = d.pieces.emplace_back(processor.IdToPiece(id));
    const bool is_shunned = d.family == "albert" && piece.size() > 1 && piece.back() == ',' && piece.end()[-2] >= '0' &&
                            piece.end()[-2] <= '9';
    d.scores.push_back(double{processor.GetScore(id)} - (is_shunned ? 100 : 0));
  }
  for (const char* token : {"<pad>", "<unk>", "</s>", "[CLS]", "[SEP]", "[MASK]"}) {
    if (processor.IdToPiece(processor.PieceToId(token)) == token) d.literal[token] = processor.PieceToId(token);
  }
  for (int64_t i = 0; i < extra_ids; ++i)
    d.literal[fmt::format("<extra_id_{}>", i)] = processor.GetPieceSize() + extra_ids - 1 - i;
}

/// The family's own class takes its switches from tokenizer_config.json, and a general one from tokenizer.json.
Json settings_of(const Folder& folder, const Json& file) {
  Json settings = folder.json("tokenizer_config.json");
  const std::string family = folder.family();
  const std::string own = family == "bert" ? "BertTokenizer" : family == "t5" ? "T5Tokenizer" : "AlbertTokenizer";
  const std::string name = setting(settings, "tokenizer_class", own);
  if (name.starts_with(own)) return settings;
  const auto step = [&](const char* key) { return setting(file, key, Json::object()); };
  if ((name != "TokenizersBackend" && name != "PreTrainedTokenizerFast") || family != "bert" ||
      step("normalizer").value("type", "") != "BertNormalizer" ||
      step("pre_tokenizer").value("type", "") != "BertPreTokenizer") {
    throw Error("its tokenizer is a {} with rules of its own, and Reel gives {} those of a {}", name, family, own);
  }
  Json normalizer = step("normalizer");
  return {{"do_lower_case", normalizer["lowercase"]},
          {"strip_accents", normalizer["strip_accents"]},
          {"tokenize_chinese_chars", normalizer["handle_chinese_chars"]}};
}

}  // namespace

std::unique_ptr<text::Tokenizer> tokenizer_of(const Folder& folder) {
  Description d{folder.family()};
  const bool is_bert = d.family == "bert", is_t5 = d.family == "t5";
  const Json file = folder.json("tokenizer.json"), settings = settings_of(folder, file);
  const auto flag = [&](const char* name, bool usual) { return setting(settings, name, usual); };
  d.lowercase = !is_t5 && flag("do_lower_case", true);
  d.strip_accents = is_bert ? flag("strip_accents", d.lowercase) : !is_t5 && !flag("keep_accents", false);
  d.isolate_ideographs = flag("tokenize_chinese_chars", true);
  const bool is_left_in_file = setting(file, "truncation", Json::object()).value("direction", "") == "Left";
  const std::string usual_side = is_left_in_file ? "left" : "right";
  d.truncates_start = setting(folder.json("tokenizer_config.json"), "truncation_side", usual_side) == "left";

  const char* older_file = is_bert ? "vocab.txt" : "spiece.model";
  if (folder.has("tokenizer.json")) {
    read_json(file, d);
  } else if (folder.has(older_file)) {
    is_bert ? read_vocabulary(folder, d)
            : read_sentencepiece(folder, is_t5 ? std::min(settings.value("extra_ids", 100), 10'000) : 0, d);
    const std::map<std::string, int64_t> added = folder.json("added_tokens.json");
    for (const auto& [token, id] : added) {
      if (!d.literal.contains(token)) d.normalized[token] = id;
    }
  } else {
    throw Error("it has neither tokenizer.json nor {}", older_file);
  }
  return text::make_pretrained(std::move(d));
}

}  // namespace reel::pretrained

std::unique_ptr<reel::text::Tokenizer> reel::text::pretrained_tokenizer(const std::string& folder) {
  return pretrained::with_folder(folder, pretrained::tokenizer_of);
}
