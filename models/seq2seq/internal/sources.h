#pragma once

#include <reel/models/seq2seq/internal/encoding.h>
#include <reel/models/seq2seq/internal/unknown.h>

// From a line of text to what the encoder reads.
namespace reel::seq2seq {

/// A sentence, or a line that is read whole.
struct Source {
  std::string given;
  Readable readable;  ///< its text has the prefix
  Ids ids;
};

struct ReadLine {
  std::vector<Source> sources{};  ///< none for a blank line, or one with an error
  std::string error{};
};

/// Split into sentences if the model and the options say so.
ReadLine read_line(const std::string& line, const Translator::Parts& parts, const TranslateOptions& options);

/// As one source, even a blank one.
ReadLine read_whole_line(const std::string& line, const Translator::Parts& parts, const TranslateOptions& options);

/// Why a model cannot take a text at once, or nothing if it can.
std::string fault_of_whole(const std::string& text, const text::Tokenizer& tokenizer);

}  // namespace reel::seq2seq
