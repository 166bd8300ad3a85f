#pragma once

#include <reel/models/text/internal/pipeline/steps.h>

namespace reel::text::pipeline {

/// Of a serialized pretrained tokenizer.
inline constexpr int format_version = 2;

inline constexpr auto tokenizer_file = "tokenizer.json";
inline constexpr auto settings_file = "tokenizer_config.json";

/// All that a pretrained tokenizer is made from, and all that is stored of it.
struct TokenizerFiles {
  std::string class_name;
  Side side = Side::source;  ///< `target` only if that side has a tokenizer of its own
  std::map<std::string, std::string> bytes{};

  bool has(const std::string& name) const { return bytes.contains(name); }
  const std::string& at(const std::string& name) const;

  /// The object in a file, or an empty one if there is no such file.
  Json json(const std::string& name) const;

  /// A line of JSON that lists the files, and then their bytes.
  std::string serialize() const;
  static TokenizerFiles deserialize(const Json& first_line, std::string_view rest);

  /// Finds the folder's class, and reads the files that this class uses.
  static TokenizerFiles read(const std::string& folder, Side side);
};

}  // namespace reel::text::pipeline
