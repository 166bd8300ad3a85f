#pragma once

#include <reel/models/seq2seq/internal/framing.h>
#include <reel/models/seq2seq/internal/unknown.h>

// From a line of text to what the model reads.
namespace reel::seq2seq {

/// A sentence, or a line that is read whole.
struct Source {
  std::string given;
  Readable readable;  ///< its text has the prefix
  Ids ids;            ///< framed
  bool has_tokens;    ///< other than special ones
};

struct ReadLine {
  std::vector<Source> sources{};  ///< none for a blank line, or one with an error
  std::string error{};
};

/// Split into sentences if the model and the options say so.
ReadLine read_line(const std::string& line, const Framing& framing, const TranslateOptions& options);

/// As one source, even a blank one.
ReadLine read_whole_line(const std::string& line, const Framing& framing, const TranslateOptions& options);

}  // namespace reel::seq2seq
