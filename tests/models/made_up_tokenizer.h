#pragma once

#include <reel/models/text/tokenizer.h>

#include <nlohmann/json.hpp>

#include "tiny_folders.h"

using Json = nlohmann::json;

/// A folder with a tokenizer.json, of the general class unless `config` names another.
struct MadeUp {
  explicit MadeUp(const std::string& stages) : file(Json::parse(stages)) { file["added_tokens"] = Json::array(); }

  /// The id is the one that the token would get anyway.
  void add(const std::string& content, int64_t id, const Strings& options = {"special"}) {
    Json token{{"id", id}, {"content", content}};
    for (const char* option : {"special", "normalized", "single_word", "lstrip", "rstrip"}) {
      token[option] = std::ranges::count(options, option) > 0;
    }
    file["added_tokens"].push_back(token);
  }

  std::unique_ptr<text::Tokenizer> open() const {
    scratch.write("tokenizer.json", file.dump());
    scratch.write("tokenizer_config.json", config.dump());
    return text::pretrained_tokenizer(scratch / ".");
  }

  Scratch scratch;
  Json file;
  Json config{{"tokenizer_class", "PreTrainedTokenizerFast"}};
};

// é is the bytes that Ã and © spell.
inline constexpr auto byte_level_stages = R"({
  "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true},
  "decoder": {"type": "ByteLevel", "add_prefix_space": true, "trim_offsets": true},
  "model": {"type": "BPE", "merges": ["a a", "Ġ a", "aa b", "1 1"], "vocab":
    {"a": 0, "b": 1, "Ġ": 2, "aa": 3, "Ġa": 4, "aab": 5, "Ã": 6, "©": 7, "1": 8, "11": 9, "ba": 10, "Ċ": 11}}})";

inline constexpr auto fallback_stages = R"({
  "normalizer": {"type": "Sequence", "normalizers": [
    {"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]},
  "decoder": {"type": "Sequence", "decoders": [
    {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"}, {"type": "Fuse"},
    {"type": "Strip", "content": " ", "start": 1, "stop": 0}]},
  "model": {"type": "BPE", "unk_token": "<unk>", "fuse_unk": true, "byte_fallback": true, "merges": [["▁", "a"]],
    "vocab": {"<unk>": 0, "<s>": 1, "</s>": 2, "<0xC3>": 3, "<0xA9>": 4, "<0x0A>": 5, "▁": 6, "a": 7, "▁a": 8}}})";

inline constexpr auto unigram_stages = R"({
  "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"},
  "decoder": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"},
  "model": {"type": "Unigram", "unk_id": 0,
    "vocab": [["<unk>", 0], ["▁", -2], ["▁a", -3], ["'", -3], ["s", -3], [".", -3], ["n", -3], ["t", -3]]}})";

inline Json split_on(const std::string& pattern) {
  return {{"type", "Split"}, {"pattern", {{"Regex", pattern}}}, {"behavior", "Isolated"}, {"invert", false}};
}

inline std::string repeated(const std::string& part, int64_t times) {
  std::string text;
  for (int64_t i = 0; i < times; ++i) text += part;
  return text;
}
