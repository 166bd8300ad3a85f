#include <fcntl.h>
#include <reel/core/error.h>
#include <reel/optim/internal/checkpoint.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

namespace reel::optim {
namespace {

namespace fs = std::filesystem;

constexpr auto lock_file = ".lock";

/// The system drops the lock when its process ends in any way, so none is ever stale.
int lock(const fs::path& folder) {
  for (;;) {
    const int file = open((folder / lock_file).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    struct stat status {};
    const int error = file < 0 || flock(file, LOCK_EX | LOCK_NB) != 0 || fstat(file, &status) != 0 ? errno : 0;
    if (error == 0 && status.st_nlink > 0) return file;  // and otherwise, its last holder has just removed it
    if (file >= 0) close(file);
    if (error == EWOULDBLOCK) throw Error("another run is using the folder {}", folder.string());
    if (error != 0)
      throw Error("cannot write in the folder {}: {}", folder.string(), std::generic_category().message(error));
  }
}

}  // namespace

RunFolder::RunFolder(std::string path) : path_(std::move(path)) {
  if (rank() != 0) return;
  std::error_code error;
  is_new_ = fs::create_directories(path_, error);
  if (error) throw Error("cannot make the folder '{}': {}", path_, error.message());
  lock_ = lock(path_);
  for (const fs::directory_entry& file : fs::directory_iterator(path_, error)) {
    if (file.path().extension() == ".reel-partial") fs::remove(file, error);  // of a write that was killed
  }
}

RunFolder::~RunFolder() {
  if (lock_ < 0) return;
  unlink((fs::path(path_) / lock_file).c_str());
  close(lock_);
  if (is_new_) rmdir(path_.c_str());  // which fails unless nothing was saved
}

bool RunFolder::has_checkpoint() const {
  std::error_code unreadable;
  return fs::exists(fs::path(path_) / checkpoint_file, unreadable);
}

SavedRun RunFolder::saved_run() const {
  const RunState state = read_state(fs::path(path_) / checkpoint_file);
  return {state.step, state.epochs, state.steps, state.ranks, state.threads, state.precision};
}

void RunFolder::clear() const {
  if (lock_ < 0) return;
  std::error_code error;
  fs::remove(fs::path(path_) / checkpoint_file, error);
  if (error) throw Error("cannot remove {} from {}: {}", checkpoint_file, path_, error.message());
}

}  // namespace reel::optim
