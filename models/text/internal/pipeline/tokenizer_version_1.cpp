// In format version 1, a pretrained tokenizer is a line of JSON with its family, switches and tokens, and then a
// SentencePiece model for its normalizer. This writes the same tokenizer as Hugging Face's files.
#include <reel/models/text/internal/pipeline/description.h>
#include <reel/models/text/internal/pipeline/pretrained.h>
#include <reel/models/text/internal/pipeline/sentencepiece_file.h>

namespace reel::text::pipeline {
namespace {

Json migrated_config(const Json& old) {
  const std::string family = old.at("family");
  if (family == "bert") {
    return {{"tokenizer_class", "BertTokenizer"},
            {"do_lower_case", old.at("lowercase")},
            {"strip_accents", old.at("strip_accents")},
            {"tokenize_chinese_chars", old.at("isolate_ideographs")}};
  }
  if (family == "albert") {
    return {{"tokenizer_class", "AlbertTokenizer"},
            {"do_lower_case", old.at("lowercase")},
            {"keep_accents", !flag(old, "strip_accents", false)}};
  }
  if (family == "t5") return {{"tokenizer_class", "T5Tokenizer"}, {"extra_ids", 0}};  // they are among the added tokens
  throw Error("the tokenizer is of the family '{}', which this Reel does not know", family);
}

/// It has spaces, so that no word is cut into it.
std::string placeholder_token(int64_t id) { return fmt::format("<no token {}>", id); }

/// transformers numbers added tokens itself, from the number of distinct pieces on. To keep every id, a placeholder
/// takes each one that is unused, and an added token takes the place of a piece that has its id.
Json migrated_added_tokens(const Json& old, Strings& pieces) {
  std::map<int64_t, AddedToken> added;
  for (const bool is_literal : {true, false}) {
    for (const auto& entry : old.at(is_literal ? "literal" : "normalized").items()) {
      added[id_from(entry.value())] = {.content = entry.key(), .special = is_literal, .normalized = !is_literal};
    }
  }
  const int64_t end = added.empty() ? 0 : added.rbegin()->first;
  for (int64_t id = std::ssize(pieces); id < end; ++id) added.emplace(id, AddedToken{placeholder_token(id)});

  Json list = Json::array();
  for (const auto& [id, token] : added) {
    if (id < std::ssize(pieces)) pieces[id] = token.content;
    list.push_back({{"id", id},
                    {"content", token.content},
                    {"special", token.special},
                    {"normalized", token.normalized},
                    {"single_word", false},
                    {"lstrip", false},
                    {"rstrip", false}});
  }
  return list;
}

/// Of equal pieces, the last one counts.
Json migrated_wordpieces(const Strings& pieces) {
  Json vocab = Json::object();
  for (int64_t id = std::ssize(pieces) - 1; id >= 0; --id) {
    vocab[pieces[id].empty() || vocab.contains(pieces[id]) ? placeholder_token(id) : pieces[id]] = id;
  }
  return vocab;
}

Json migrated_unigrams(const Strings& pieces, const Json& scores) {
  Json vocab = Json::array();
  for (size_t id = 0; id < pieces.size(); ++id) vocab.push_back(Json::array({pieces[id], scores.at(id)}));
  return vocab;
}

}  // namespace

TokenizerFiles from_version_1(std::string_view bytes) {
  const std::string_view line = bytes.substr(0, bytes.find('\n'));
  const Json old = parse_json(line);
  const Json config = migrated_config(old);

  Strings pieces = old.at("pieces");
  Json described{{"version", "1.0"}, {"added_tokens", migrated_added_tokens(old, pieces)}};
  if (old["family"] == "bert") {
    described["model"]["vocab"] = migrated_wordpieces(pieces);
  } else {
    described["model"]["vocab"] = migrated_unigrams(pieces, old.at("scores"));
    const SentencePieceFile normalizer(bytes.substr(std::min(line.size() + 1, bytes.size())));
    described["normalizer"] = precompiled_step(normalizer.character_map);
  }
  TokenizerFiles files{text_of(config, "tokenizer_class")};
  files.bytes = {{settings_file, config.dump(2) + '\n'}, {tokenizer_file, described.dump()}};

  // Spell out the stages that the class gives, for programs that read tokenizer.json alone.
  const Stages stages = describe(files).stages;
  described["normalizer"] = stages.normalizer;
  described["pre_tokenizer"] = stages.pre_tokenizer;
  described["model"].update(stages.model);
  described["post_processor"] = stages.post_processor;
  described["decoder"] = stages.decoder;
  files.bytes[tokenizer_file] = described.dump() + '\n';
  return files;
}

}  // namespace reel::text::pipeline
