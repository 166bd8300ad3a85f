#include <reel/core/error.h>
#include <reel/core/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

namespace reel {
namespace {

struct Close {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, Close>;

std::string last_error() { return std::generic_category().message(errno); }

/// In huge pages: faulting in small ones would be the greatest cost of loading a model.
void reserve(std::string& bytes, size_t size) {
  bytes.reserve(size);
#ifdef MADV_HUGEPAGE
  constexpr size_t huge_page = 2 << 20;
  void* first = bytes.data();
  if (std::align(huge_page, huge_page, first, size)) madvise(first, size / huge_page * huge_page, MADV_HUGEPAGE);
#endif
}

}  // namespace

std::string read_file(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rbe"));
  std::string bytes;
  std::error_code no_size;
  if (const uintmax_t size = std::filesystem::file_size(path, no_size); !no_size) reserve(bytes, size);
  std::array<char, 1 << 16> buffer;
  while (file && !std::feof(file.get()) && !std::ferror(file.get())) {
    bytes.append(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), file.get()));
  }
  if (!file || std::ferror(file.get())) throw Error("cannot read {}: {}", path, last_error());
  return bytes;
}

void write_file(const std::string& path, std::string_view bytes) {
  static std::atomic<int> serial = 0;
  std::error_code absent;
  if (is_other(std::filesystem::status(path, absent))) throw Error("cannot write {}: it is a device or a pipe", path);
  const std::string aside = fmt::format("{}.{}-{}.reel-partial", path, getpid(), serial++);
  const File file(std::fopen(aside.c_str(), "wbe"));
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() || std::fflush(file.get()) != 0 ||
      fsync(fileno(file.get())) != 0 || std::rename(aside.c_str(), path.c_str()) != 0) {
    const std::string reason = last_error();
    unlink(aside.c_str());
    throw Error("cannot write {}: {}", path, reason);
  }
  // The rename itself lasts only once its folder is synced.
  const File folder(std::fopen(std::filesystem::absolute(path).parent_path().c_str(), "re"));
  if (folder) fsync(fileno(folder.get()));
}

}  // namespace reel
