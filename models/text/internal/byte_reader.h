#pragma once

#include <memory>
#include <string>

struct z_stream_s;  // NOLINT(readability-identifier-naming): zlib's

namespace reel::text {

/// Reads a file or a pipe once, and unpacks it if it is gzipped. "-" is standard input.
class ByteReader {
 public:
  explicit ByteReader(const std::string& path);
  ByteReader(const ByteReader&) = delete;
  ByteReader& operator=(const ByteReader&) = delete;
  ~ByteReader();

  /// What has arrived, waiting only if nothing has. It is empty at the end.
  std::string read();

  const std::string& name() const { return name_; }

 private:
  std::string read_raw();
  std::string read_first();
  std::string read_inflated();

  std::string name_;
  int file_;
  bool has_begun_ = false;

  std::unique_ptr<z_stream_s> gzip_;  // null for plain text
  std::string packed_;                // read, and not yet inflated
  bool is_in_member_ = false;
};

}  // namespace reel::text
