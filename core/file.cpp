#include <fcntl.h>
#include <reel/core/error.h>
#include <reel/core/file.h>
#include <reel/core/internal/file_streams.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

namespace reel {
namespace {

namespace fs = std::filesystem;

std::string last_error() { return std::generic_category().message(errno); }

File open_to_read(const std::string& path) {
  File file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw Error("cannot read {}: {}", path, last_error());
  return file;
}

/// In bytes, or -1 if it is no regular file.
int64_t size_of(const File& file) {
  struct stat status {};
  return fstat(fileno(file.get()), &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

std::string read_rest(const File& file, const std::string& path, int64_t most_bytes) {
  const auto check_size = [&](int64_t size) {
    if (size > most_bytes) {
      throw Error("cannot read {}: it has over {} bytes, which no such file has", path, most_bytes);
    }
  };
  const int64_t size = size_of(file);
  check_size(size);
  std::string bytes;
  bytes.reserve(std::max<int64_t>(size, 0));
  constexpr size_t bytes_per_read = 1 << 16;
  std::array<char, bytes_per_read> buffer;
  while (!std::feof(file.get()) && !std::ferror(file.get())) {
    bytes.append(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), file.get()));
    check_size(std::ssize(bytes));
  }
  if (std::ferror(file.get())) throw Error("cannot read {}: {}", path, last_error());
  return bytes;
}

/// The end of a chain of symbolic links, which need not exist.
fs::path follow_links(const std::string& path) {
  constexpr int most_links = 40;  // as Linux allows
  fs::path target = path;
  for (int links = 0; links <= most_links; ++links) {
    std::error_code no_link;
    const fs::path next = fs::read_symlink(target, no_link);
    if (no_link) return target;
    target = target.parent_path() / next;
  }
  throw Error("cannot write {}: its symbolic links go in a circle", path);
}

/// Gives a new file the owner and the mode of the one that it is to replace, as far as this process may.
void inherit_access(int file, const struct stat& old) {
  mode_t mode = old.st_mode & 0777;
  const bool has_group = fchown(file, old.st_uid, old.st_gid) == 0 || fchown(file, -1, old.st_gid) == 0;
  if (!has_group) mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;  // another group gets no more than everyone does
  fchmod(file, mode);
}

}  // namespace

std::string read_file(const std::string& path, int64_t most_bytes) {
  return read_rest(open_to_read(path), path, most_bytes);
}

void write_file(const std::string& path, std::string_view bytes) {
  FileWriter writer(path);
  writer.write(bytes);
  writer.commit();
}

FileReader::FileReader(std::string path) : path_(std::move(path)), file_(open_to_read(path_)), size_(size_of(file_)) {
  if (size_ >= 0) return;
  piped_ = read_rest(std::exchange(file_, nullptr), path_, INT64_MAX);
  size_ = std::ssize(piped_);
}

void FileReader::read(int64_t offset, std::span<char> out) const {
  if (!file_) {
    piped_.copy(out.data(), out.size(), offset);
    return;
  }
  while (!out.empty()) {
    const ssize_t count = pread(fileno(file_.get()), out.data(), out.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) throw Error("cannot read {}: {}", path_, count == 0 ? "it was cut short meanwhile" : last_error());
    out = out.subspan(count);
    offset += count;
  }
}

FileWriter::FileWriter(std::string path) : path_(std::move(path)), target_(follow_links(path_)) {
  static std::atomic<int> serial = 0;
  std::error_code absent;
  if (is_other(fs::status(path_, absent))) throw Error("cannot write {}: it is a device or a pipe", path_);
  struct stat old {};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  const int number = serial.fetch_add(1);
  const std::string temporary = fmt::format("{}.{}-{}.reel-partial", target_, getpid(), number);
  // Private from the start, in case the file that it replaces is.
  const int file = open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, replaces ? 0600 : 0666);
  check(file >= 0);
  if (replaces) inherit_access(file, old);
  file_.reset(fdopen(file, "wb"));
  if (!file_) {  // out of memory. The destructor will not run
    close(file);
    unlink(temporary.c_str());
    throw std::bad_alloc();
  }
  temporary_ = temporary;
}

FileWriter::~FileWriter() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void FileWriter::write(std::string_view bytes) {
  constexpr size_t batch = 1 << 20;  // smaller pieces go to the system together
  if (pending_.size() + bytes.size() > batch) write_through(std::exchange(pending_, {}));
  if (bytes.size() > batch) return write_through(bytes);
  pending_ += bytes;
}

void FileWriter::commit() {
  write_through(pending_);
  check(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0);
  check(std::rename(temporary_.c_str(), target_.c_str()) == 0);
  temporary_.clear();
  // The rename itself lasts only once its folder is synced.
  const File folder(std::fopen(fs::absolute(target_).parent_path().c_str(), "re"));
  if (folder) fsync(fileno(folder.get()));
}

void FileWriter::write_through(std::string_view bytes) {
  if (!bytes.empty()) check(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
}

void FileWriter::check(bool succeeded) const {
  if (!succeeded) throw Error("cannot write {}: {}", path_, last_error());
}

}  // namespace reel
