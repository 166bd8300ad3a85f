#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <string_view>

// Reading and writing in pieces, for files that are too large to keep a second copy of in memory.
namespace reel {

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

/// Reads any part of a file. A pipe is read whole at the start.
class FileReader {
 public:
  explicit FileReader(std::string path);

  int64_t size() const { return size_; }
  void read(int64_t offset, std::span<char> out) const;

 private:
  std::string path_;
  File file_;  // null for a pipe
  std::string piped_;
  int64_t size_ = 0;
};

/// `write_file`, a piece at a time. Without `commit`, the path stays as it was.
class FileWriter {
 public:
  explicit FileWriter(std::string path);
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;
  ~FileWriter();

  void write(std::string_view bytes);
  void commit();

 private:
  void write_through(std::string_view bytes);
  void check(bool succeeded) const;

  std::string path_;
  std::string target_;     // where any links lead
  std::string temporary_;  // the file being written; empty once committed
  File file_;
  std::string pending_;
};

}  // namespace reel
