#include <reel/core/error.h>
#include <reel/core/file.h>
#include <reel/models/text/lines.h>
#include <reel/models/text/unicode.h>

namespace reel::text {

std::string LineSplitter::take_line() {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::string line = std::exchange(pending_, {});
  if (++count_ == 1 && line.starts_with(byte_order_mark)) line.erase(0, byte_order_mark.size());
  while (line.ends_with('\r')) line.pop_back();
  // UTF-16 without its mark can pass for UTF-8, but for its zero bytes.
  if (!is_utf8(line) || line.find('\0') != std::string::npos) {
    throw Error("{}, line {}: this is not UTF-8 text; save it as UTF-8", name_, count_);
  }
  return line;
}

std::vector<std::string> LineSplitter::feed(std::string_view bytes) {
  std::vector<std::string> lines;
  for (size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos; bytes.remove_prefix(end + 1)) {
    pending_ += bytes.substr(0, end);
    lines.push_back(take_line());
  }
  pending_ += bytes;
  return lines;
}

std::vector<std::string> LineSplitter::finish() {
  if (pending_.empty()) return {};
  std::string line = take_line();
  if (count_ == 1 && line.find('\r') != std::string::npos) {
    throw Error("{}: its lines end in CR alone; save it with LF or CRLF line ends", name_);
  }
  return {std::move(line)};
}

std::vector<std::string> split_lines(std::string_view bytes, const std::string& name) {
  LineSplitter splitter(name);
  std::vector<std::string> lines = splitter.feed(bytes);
  for (std::string& last : splitter.finish()) lines.push_back(std::move(last));
  return lines;
}

std::vector<std::string> read_lines(const std::string& path) { return split_lines(read_file(path), path); }

void pair_up(std::vector<std::string>& a, const std::string& a_name, std::vector<std::string>& b,
             const std::string& b_name) {
  std::vector<std::string>& longer = a.size() > b.size() ? a : b;
  const size_t shorter = std::min(a.size(), b.size());
  for (size_t i = shorter; i < longer.size(); ++i) {
    if (trim(longer[i]).empty()) continue;
    throw Error("{} has {} lines but {} has {}; the files must pair up line by line", a_name, a.size(), b_name,
                b.size());
  }
  longer.resize(shorter);
}

}  // namespace reel::text
