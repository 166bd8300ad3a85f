#include <fcntl.h>
#include <reel/core/error.h>
#include <reel/optim/internal/checkpoint.h>
#include <reel/optim/internal/removed_files.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

namespace reel::optim {
namespace {

namespace fs = std::filesystem;

constexpr auto lock_file = ".lock";

/// Compares inode numbers. An open file's inode is not reused, so no later file can pass for it.
bool is_still_at(const std::string& path, int file) {
  struct stat opened {};
  struct stat named {};
  return fstat(file, &opened) == 0 && stat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

/// Returns the open file, or -1 on a file system that has no locks. The system drops the lock when its process ends in
/// any way, so none is ever stale.
int lock(const fs::path& folder) {
  const fs::path path = folder / lock_file;
  for (;;) {
    const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0) {
      throw Error("cannot write in the folder {}: {}", folder.string(), std::generic_category().message(errno));
    }
    const int error = flock(file, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    if (error == 0 && is_still_at(path, file)) return file;  // and otherwise, its last holder has just removed it
    close(file);
    if (error == EWOULDBLOCK) throw Error("another run is using the folder {}", folder.string());
    if (error == 0) continue;
    unlink(path.c_str());
    return -1;
  }
}

}  // namespace

RunFolder::RunFolder(std::string path) : path_(std::move(path)) {
  if (rank() != 0) return;
  std::error_code error;
  is_new_ = fs::create_directories(path_, error);
  if (error) throw Error("cannot make the folder '{}': {}", path_, error.message());
  held_ = lock(path_);
  held_path_ = held_ >= 0 ? (fs::path(path_) / lock_file).string() : path_;
  if (held_ < 0) held_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  for (const fs::directory_entry& file : fs::directory_iterator(path_, error)) {
    if (file.path().extension() == ".reel-partial") fs::remove(file, error);  // of a write that was killed
  }
}

RunFolder::~RunFolder() {
  if (held_ < 0) return;
  if (is_still_at(held_path_, held_)) {
    unlink((fs::path(path_) / lock_file).c_str());
    if (is_new_) rmdir(path_.c_str());  // which fails unless nothing was saved
  }
  close(held_);
}

void RunFolder::check_is_held() const {
  if (held_ < 0 || is_still_at(held_path_, held_)) return;
  throw Error("the folder {} was removed or replaced during this run, which stops without writing there", path_);
}

bool RunFolder::has_checkpoint() const {
  std::error_code unreadable;
  return fs::exists(fs::path(path_) / checkpoint_file, unreadable);
}

SavedRun RunFolder::saved_run() const {
  const RunState state = Checkpoint(fs::path(path_) / checkpoint_file).state();
  return {state.step, state.epochs, state.steps, state.ranks, state.threads, state.precision, state.settings};
}

void RunFolder::clear() const {
  if (rank() != 0) return;
  check_is_held();
  RunLog::check_is_replaceable(path_);  // or the fresh start would fail
  RemovedFiles().remove(path_, {checkpoint_file});
}

}  // namespace reel::optim
