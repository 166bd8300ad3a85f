#include <fcntl.h>
#include <reel/core/error.h>
#include <reel/models/text/internal/byte_reader.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace reel::text {
namespace {

using namespace std::string_view_literals;

constexpr size_t piece_bytes = 1 << 17;
constexpr std::string_view gzip_mark = "\x1F\x8B";
constexpr int gzip_window_bits = MAX_WBITS + 16;  // zlib's way to ask for gzip's header and checksum

/// Bytes by which a format is known.
struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view advice;
};

constexpr std::array other_formats{
    Signature{0, "\xFF\xFE", "UTF-16, not UTF-8; save it as UTF-8"},
    Signature{0, "\xFE\xFF", "UTF-16, not UTF-8; save it as UTF-8"},
    Signature{0, "PK\3\4", "a workbook or a zip archive; save it as CSV UTF-8, or unpack it"},
    Signature{0, "\xD0\xCF\x11\xE0", "a workbook or another Office file; save it as CSV UTF-8"},
    Signature{0, "\3757zXZ", "packed with xz; unpack it"},
    Signature{4, "1AY&SY", "packed with bzip2; unpack it"},
    Signature{0, "\x28\xB5\x2F\xFD", "packed with zstd; unpack it"},
    Signature{0, "7z\xBC\xAF", "a 7z archive; unpack it"},
    Signature{0, gzip_mark, "gzipped twice; unpack it"},
    Signature{256, "\0ustar"sv, "a tar archive; unpack it"},
    Signature{0, "PAR1\x15", "Parquet; save it as JSON Lines or CSV"},
    Signature{0, "ARROW1\0"sv, "Arrow; save it as JSON Lines or CSV"},
    Signature{0, "\xFF\xFF\xFF\xFF", "Arrow; save it as JSON Lines or CSV"},
};

void refuse_other_formats(std::string_view start, const std::string& name) {
  for (const auto& [offset, bytes, advice] : other_formats) {
    if (offset < start.size() && start.substr(offset).starts_with(bytes)) throw Error("{}: this is {}", name, advice);
  }
}

Error unreadable(const std::string& name) {
  return Error("cannot read {}: {}", name, std::generic_category().message(errno));
}

}  // namespace

ByteReader::ByteReader(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (file_ < 0) throw unreadable(name_);
}

ByteReader::~ByteReader() {
  if (gzip_) inflateEnd(gzip_.get());
  close(file_);
}

std::string ByteReader::read() {
  if (has_begun_) return gzip_ ? read_inflated() : read_raw();
  has_begun_ = true;
  std::string start = read_first();
  refuse_other_formats(start, name_);
  return start;
}

std::string ByteReader::read_raw() {
  std::string bytes(piece_bytes, '\0');
  ssize_t size = 0;
  while ((size = ::read(file_, bytes.data(), bytes.size())) < 0) {
    if (errno != EINTR) throw unreadable(name_);
  }
  bytes.resize(size);
  return bytes;
}

std::string ByteReader::read_first() {
  std::string start = read_raw();
  if (start == gzip_mark.substr(0, 1)) start += read_raw();
  if (!start.starts_with(gzip_mark)) return start;
  gzip_ = std::make_unique<z_stream>();
  if (inflateInit2(gzip_.get(), gzip_window_bits) != Z_OK) throw std::bad_alloc();
  packed_ = std::move(start);
  return read_inflated();
}

/// zlib's own reader of files ends without a word at a member whose first bytes are damaged, so this one inflates.
std::string ByteReader::read_inflated() {
  std::string bytes(piece_bytes, '\0');
  for (;;) {
    if (!is_in_member_) packed_.erase(0, packed_.find_first_not_of('\0'));  // zeros may pad a member
    is_in_member_ = is_in_member_ || !packed_.empty();
    gzip_->next_in = reinterpret_cast<Bytef*>(packed_.data());
    gzip_->avail_in = packed_.size();
    gzip_->next_out = reinterpret_cast<Bytef*>(bytes.data());
    gzip_->avail_out = bytes.size();
    const int status = inflate(gzip_.get(), Z_NO_FLUSH);
    packed_.erase(0, packed_.size() - gzip_->avail_in);
    if (status == Z_STREAM_END) {
      inflateReset(gzip_.get());
      is_in_member_ = false;
    } else if (status != Z_OK && status != Z_BUF_ERROR) {
      throw Error("cannot read {}: its gzip data is damaged, or is followed by something that is not gzip", name_);
    }
    if (gzip_->avail_out < bytes.size()) return bytes.substr(0, bytes.size() - gzip_->avail_out);
    if (!packed_.empty()) continue;
    packed_ = read_raw();
    if (packed_.empty() && is_in_member_) throw Error("cannot read {}: its gzip data is cut short", name_);
    if (packed_.empty()) return {};
  }
}

}  // namespace reel::text
