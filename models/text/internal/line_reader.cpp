#include <reel/models/text/internal/line_reader.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace reel::text {

LineReader::LineReader(const std::string& path, size_t most_bytes)
    : name_(path == "-" ? "standard input" : path),
      splitter_(name_, most_bytes),
      file_(path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe"), gzclose) {
  if (!file_) throw Error("cannot read {}: {}", name_, std::generic_category().message(errno));
}

void LineReader::fill(size_t count) {
  const auto keep = [&](std::string line) {
    has_lone_cr_ = has_lone_cr_ || line.find('\r') != std::string::npos;
    lines_.push_back(std::move(line));
  };
  while (file_ && lines_.size() < count) {
    std::array<char, 1 << 16> buffer;
    const int size = gzread(file_.get(), buffer.data(), buffer.size());
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) throw Error("cannot read {}: {}", name_, std::generic_category().message(errno));
    if (status != Z_OK) throw Error("cannot read {}: its gzip data is cut short or damaged", name_);
    splitter_.feed({buffer.data(), static_cast<size_t>(size)}, keep);
    if (size > 0) continue;
    splitter_.finish(keep);
    file_.reset();
    if (has_lone_cr_ && line_number_ + lines_.size() == 1) throw ends_in_cr(name_);
  }
}

bool LineReader::next(std::string& line) {
  fill(1);
  if (lines_.empty()) return false;
  line = std::move(lines_.front());
  lines_.pop_front();
  ++line_number_;
  return true;
}

std::vector<std::string> LineReader::peek(size_t count) {
  fill(count);
  return {lines_.begin(), lines_.begin() + static_cast<ptrdiff_t>(std::min(count, lines_.size()))};
}

}  // namespace reel::text
