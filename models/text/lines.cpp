#include <reel/core/error.h>
#include <reel/models/text/internal/byte_reader.h>
#include <reel/models/text/internal/line_splitter.h>
#include <reel/models/text/internal/pairing.h>
#include <reel/models/text/lines.h>
#include <reel/models/text/unicode.h>

#include <algorithm>

namespace reel::text {
namespace {

void check_is_text(std::string_view line, const std::string& name, size_t number) {
  const std::string_view fault = fault_in(line);
  if (!fault.empty()) throw Error("{}, line {}: {}; save the file as UTF-8 text", name, number, fault);
}

}  // namespace

std::string_view fault_in(std::string_view line) {
  if (line.starts_with("\x1F\x8B")) return "it is gzip data in the middle of a text";
  if (!is_utf8(line)) return "it is not UTF-8";
  if (line.find('\0') != std::string_view::npos) return "it has a zero byte, as UTF-16 and binary files do";
  return {};
}

struct LineReader::Stream {
  Stream(const std::string& path, size_t most_bytes, bool literal) : bytes(path), splitter(most_bytes, literal) {}

  ByteReader bytes;
  LineSplitter splitter;
  bool is_over = false;
};

LineReader::LineReader(const std::string& path, size_t most_bytes, bool literal)
    : stream_(std::make_unique<Stream>(path, most_bytes, literal)) {}

LineReader::~LineReader() = default;

bool LineReader::is_ready() const { return !stream_->splitter.lines.empty(); }

const std::string& LineReader::name() const { return stream_->bytes.name(); }

bool LineReader::next_unchecked(std::string& line) {
  LineSplitter& splitter = stream_->splitter;
  while (splitter.lines.empty() && !stream_->is_over) {
    const std::string bytes = stream_->bytes.read();
    stream_->is_over = bytes.empty();
    stream_->is_over ? splitter.finish() : splitter.feed(bytes);
  }
  if (splitter.lines.empty()) return false;
  line = std::move(splitter.lines.front());
  splitter.lines.pop_front();
  ++line_number_;
  return true;
}

bool LineReader::next(std::string& line) {
  if (!next_unchecked(line)) {
    if (line_number_ > 1 || !has_cr_in_first_line_) return false;
    throw Error("{}: its lines end in CR alone, but the last in LF; save it with one kind of line end", name());
  }
  if (line_number_ == 1) has_cr_in_first_line_ = line.find('\r') != std::string::npos;
  check_is_text(line, name(), line_number_);
  return true;
}

std::vector<std::string> split_lines(std::string_view bytes, const std::string& name) {
  LineSplitter splitter(bytes.size());
  splitter.feed(bytes);
  splitter.finish();
  for (size_t i = 0; i < splitter.lines.size(); ++i) check_is_text(splitter.lines[i], name, i + 1);
  return {splitter.lines.begin(), splitter.lines.end()};
}

std::vector<std::string> read_lines(const std::string& path) {
  std::vector<std::string> lines;
  LineReader reader(path);
  for (std::string line; reader.next(line);) lines.push_back(line);
  return lines;
}

void pair_up(std::vector<std::string>& a, const std::string& a_name, std::vector<std::string>& b,
             const std::string& b_name) {
  Pairing pairing(a_name, b_name);
  for (size_t i = 0; i < std::max(a.size(), b.size()); ++i) {
    pairing.add(i < a.size() ? &a[i] : nullptr, i < b.size() ? &b[i] : nullptr);
  }
  pairing.check_lengths();
  if (const std::string shift = pairing.shift(false); !shift.empty()) throw Error("{}", shift);
  const size_t shorter = std::min(a.size(), b.size());
  a.resize(shorter);
  b.resize(shorter);
}

}  // namespace reel::text
