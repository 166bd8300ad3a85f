#include <fcntl.h>
#include <reel/core/error.h>
#include <reel/models/text/internal/spool.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

namespace reel::text {
namespace {

constexpr size_t most_in_memory = 16 << 20;

[[noreturn]] void fail(int error) {
  throw Error("cannot keep a large corpus in the temporary folder: {}; set TMPDIR to a folder with room for it",
              std::generic_category().message(error));
}

}  // namespace

Spool::~Spool() {
  if (file_ >= 0) close(file_);
}

void Spool::push_back(std::string_view bytes) {
  if (tail_.size() + bytes.size() > most_in_memory) spill();
  tail_ += bytes;
  offsets_.push_back(offsets_.back() + bytes.size());
}

void Spool::spill() {
  if (file_ < 0) {
    std::error_code error;
    std::string path = std::filesystem::temp_directory_path(error) / "reel-XXXXXX";
    if (error) fail(error.value());
    const int made = mkostemp(path.data(), O_CLOEXEC);
    if (made < 0) fail(errno);
    unlink(path.c_str());
    file_ = fcntl(made, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);  // never the number of a closed standard stream
    close(made);
    if (file_ < 0) fail(errno);
  }
  for (std::string_view rest = tail_; !rest.empty();) {
    const ssize_t written = pwrite(file_, rest.data(), rest.size(), static_cast<off_t>(offsets_.back() - rest.size()));
    if (written < 0) fail(errno);
    rest.remove_prefix(written);
  }
  tail_.clear();
}

std::string Spool::operator[](int64_t i) const {
  if (i < 0 || i >= size()) throw Error("position {} is out of range for {} entries", i, size());
  const uint64_t begin = offsets_[i];
  const uint64_t length = offsets_[i + 1] - begin;
  const uint64_t spilled = offsets_.back() - tail_.size();
  if (begin >= spilled) return tail_.substr(begin - spilled, length);
  std::string bytes(length, '\0');
  if (pread(file_, bytes.data(), length, static_cast<off_t>(begin)) != std::ssize(bytes)) fail(errno);
  return bytes;
}

}  // namespace reel::text
