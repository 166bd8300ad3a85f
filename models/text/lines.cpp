#include <reel/core/error.h>
#include <reel/models/text/internal/line_reader.h>
#include <reel/models/text/internal/unicode.h>
#include <reel/models/text/lines.h>

namespace reel::text {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// Kept past the limit: a byte order mark, a whole character, and a byte that shows it to be whole.
constexpr size_t spare_bytes = 8;

/// What a file that starts so really is.
std::string_view diagnosis(std::string_view line) {
  if (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF")) return "UTF-16, not UTF-8; save it as UTF-8";
  if (line.starts_with("PK\3\4")) return "a workbook or a zip archive; save it as CSV UTF-8, or unpack it";
  if (line.starts_with("\x1F\x8B")) return "gzipped; unpack it";
  return "not UTF-8 text; save it as UTF-8";
}

}  // namespace

void LineSplitter::append(std::string_view bytes) {
  pending_ += bytes.substr(0, most_ + spare_bytes - pending_.size());
}

std::string LineSplitter::take_line() {
  std::string line = std::exchange(pending_, {});
  const bool is_cut = line.size() == most_ + spare_bytes;
  if (is_cut) line.resize(head(line, line.size() - 1).size());
  if (++count_ == 1 && line.starts_with(byte_order_mark)) line.erase(0, byte_order_mark.size());
  while (!is_cut && line.ends_with('\r')) line.pop_back();
  // UTF-16 without its mark can pass for UTF-8, but for its zero bytes.
  if (!is_utf8(line) || line.find('\0') != std::string::npos) {
    throw Error("{}, line {}: this is {}", name_, count_, diagnosis(line));
  }
  return line;
}

void LineSplitter::feed(std::string_view bytes, const Sink& sink) {
  for (size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos; bytes.remove_prefix(end + 1)) {
    append(bytes.substr(0, end));
    sink(take_line());
  }
  append(bytes);
}

void LineSplitter::finish(const Sink& sink) {
  if (pending_.empty()) return;
  std::string line = take_line();
  if (count_ == 1 && line.find('\r') != std::string::npos) throw ends_in_cr(name_);
  sink(std::move(line));
}

std::vector<std::string> split_lines(std::string_view bytes, const std::string& name) {
  std::vector<std::string> lines;
  const auto keep = [&](std::string line) { lines.push_back(std::move(line)); };
  LineSplitter splitter(name);
  splitter.feed(bytes, keep);
  splitter.finish(keep);
  return lines;
}

std::vector<std::string> read_lines(const std::string& path) {
  std::vector<std::string> lines;
  LineReader reader(path, SIZE_MAX / 2);
  for (std::string line; reader.next(line);) lines.push_back(line);
  return lines;
}

void pair_up(std::vector<std::string>& a, const std::string& a_name, std::vector<std::string>& b,
             const std::string& b_name) {
  std::vector<std::string>& longer = a.size() > b.size() ? a : b;
  const size_t shorter = std::min(a.size(), b.size());
  for (size_t i = shorter; i < longer.size(); ++i) {
    if (trim(longer[i]).empty()) continue;
    throw unpaired(a_name, a.size(), b_name, b.size());
  }
  longer.resize(shorter);
}

}  // namespace reel::text
