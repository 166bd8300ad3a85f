#pragma once

#include <reel/core/error.h>
#include <reel/models/text/tokenizer.h>

#include <nlohmann/json.hpp>

// What the stages of a pretrained tokenizer share: their limits, and the reading of their JSON.
namespace reel::text::pipeline {

using Json = nlohmann::json;
using Ids = std::vector<int64_t>;
using Strings = std::vector<std::string>;

/// In bytes. The largest real files have about 35 MB.
inline constexpr int64_t largest_file = 256 << 20;

/// Real files nest 7 deep. Copying and printing JSON recurse, so the depth bounds the stack.
inline constexpr int deepest_json = 32;

/// Tokens, and so also the bound on an id. The largest real vocabularies have about 500,000.
inline constexpr int64_t most_ids = max_vocab;

/// In bytes. The work for each byte of text is at worst proportional to this.
inline constexpr size_t longest_token = 1024;

/// In one stage, and parts in one template. Real ones have up to 7.
inline constexpr size_t most_steps = 32;

/// In bytes, of a pattern. Real ones have about 100.
inline constexpr size_t longest_pattern = 4096;

/// In bytes, of what a normalizer puts in place of a match or a character. NFKD's longest has 33.
inline constexpr size_t longest_replacement = 64;

/// How many times longer the normalizers may make a text, over the `longest_replacement` that they may add to any.
/// NFKD makes U+FDFA 11 times longer.
inline constexpr size_t most_growth = 32;

/// U+2581, which SentencePiece writes for a space.
inline constexpr std::string_view space_mark = "\u2581";

/// Throws a Json::exception if the text is damaged, and an Error if it nests too deeply.
Json parse_json(std::string_view text);

/// Null if there is no such key.
const Json& member(const Json& object, std::string_view key);

/// `usual` stands for a value that is absent or null.
bool flag(const Json& object, const std::string& key, bool usual);
std::string text_of(const Json& object, const std::string& key, std::string_view usual = "");

/// An integer from 0 to under `most_ids`.
int64_t id_from(const Json& number);

/// One step of a stage, such as {"type": "Strip", "strip_left": true}.
struct Step {
  std::string stage;  ///< for messages, such as "normalizer"
  std::string type;
  const Json& options;

  /// Throws if it has an option that is not among `names`, which have spaces between them.
  void allow(std::string_view names) const;

  [[noreturn]] void refuse() const;
  [[noreturn]] void refuse(const std::string& option) const;
};

/// The steps of a stage in order: none for null, and those under `list_key` for a Sequence.
std::vector<Step> steps_of(const Json& json, const std::string& stage, const std::string& list_key);

/// Returns `read()`, and names the file in any error.
template <class Read>
auto in_file(std::string_view name, const Read& read) try {
  return read();
} catch (const Json::exception& error) {
  throw Error("{} is damaged: {}", name, error.what());
} catch (const Error& error) {
  throw Error("{}: {}", name, error.what());
}

}  // namespace reel::text::pipeline
