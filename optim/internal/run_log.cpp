#include <fcntl.h>
#include <reel/core/file.h>
#include <reel/optim/internal/events.h>
#include <reel/optim/internal/removed_files.h>
#include <reel/optim/internal/run_log.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <chrono>
#include <nlohmann/json.hpp>
#include <system_error>

namespace reel::optim {
namespace {

namespace fs = std::filesystem;
using LogLine = nlohmann::ordered_json;

constexpr auto log_file = "log.jsonl";
constexpr int log_version = 1;

double wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// Leaves the first `bytes` of a file. One that has fewer was cut by someone else, and starts again. A file that
/// changes is replaced, since a backup may be a link to it, or TensorBoard may have it open.
fs::path keep_start(const fs::path& path, uint64_t bytes) {
  std::error_code absent;
  const uint64_t size = fs::file_size(path, absent);
  if (absent || bytes == 0 || size < bytes) {
    unlink(path.c_str());
  } else if (size > bytes || fs::hard_link_count(path, absent) > 1) {
    write_file(path, read_file(path).substr(0, bytes));
  }
  return path;
}

/// TensorBoard's Python loader never gets past a file that was removed while it had it open. So an event file is first
/// emptied, and removed only at the start after that.
void retire(const fs::path& path) {
  std::error_code absent;
  if (fs::is_symlink(path, absent) || fs::is_empty(path, absent)) {
    unlink(path.c_str());
  } else {
    write_file(path, "");
  }
}

/// Drops the events past `place`, and returns the path for those to come. TensorBoard reads a folder's files in the
/// order of their names, and never reads one again from its start. So each part of a run has a file with a later name.
fs::path next_event_file(const fs::path& folder, const RunLog::Place& place) {
  const std::string stem = RunLog::event_file_stem;
  auto microseconds = static_cast<uint64_t>(wall_time() * 1e6);
  std::error_code unreadable;
  for (const fs::path& path : std::vector<fs::path>(fs::directory_iterator(folder, unreadable), {})) {
    const std::string name = path.filename();
    if (!name.starts_with(stem) || name.find_first_not_of(".0123456789", stem.size()) != std::string::npos) continue;
    uint64_t begun = 0;
    std::from_chars(name.data() + name.rfind('.') + 1, name.data() + name.size(), begun);
    microseconds = std::max(microseconds, begun + 1);  // even if the clock was set back
    if (name == place.event_file) keep_start(path, place.event_bytes);
    if (name > place.event_file) retire(path);
  }
  return folder / fmt::format("{}.{}", stem, microseconds);
}

}  // namespace

void RunLog::check_is_replaceable(const std::string& folder) {
  constexpr std::string_view start = R"({"kind":"start")";
  const std::string path = fs::path(folder) / log_file;
  if (access(path.c_str(), F_OK) != 0 || start.starts_with(read_file(path).substr(0, start.size()))) return;
  throw Error("{} is not the log of a run; move it, or choose another folder", path);
}

RunLog::File::File(std::string path, std::optional<fs::perms> mode)
    : path(std::move(path)), stream(nullptr, std::fclose) {
  const int opened = open(this->path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, mode ? 0600 : 0666);
  check(opened >= 0);
  if (mode) fchmod(opened, static_cast<mode_t>(*mode | fs::perms::owner_write));
  // If the program's standard error is closed, this file must not take its number, and its messages with it.
  stream.reset(fdopen(fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "ab"));
  close(opened);
  check(stream && std::fseek(stream.get(), 0, SEEK_END) == 0);
  size = std::ftell(stream.get());
}

void RunLog::File::append(std::string_view bytes) {
  check(std::fwrite(bytes.data(), 1, bytes.size(), stream.get()) == bytes.size() && std::fflush(stream.get()) == 0);
  size += bytes.size();
}

void RunLog::File::check(bool succeeded) const {
  if (!succeeded) throw Error("cannot write {}: {}", path, std::generic_category().message(errno));
}

RunLog::RunLog(const std::string& folder, const Place& place, int64_t next_step,
               const std::map<std::string, std::string>& settings)
    : mode_(mode_of(fs::path(folder) / log_file)),
      lines_(keep_start(fs::path(folder) / log_file, place.log_bytes), mode_),
      events_(next_event_file(folder, place), mode_) {
  if (lines_.size == 0) {
    lines_.append(LogLine{{"kind", "start"}, {"version", log_version}, {"settings", settings}}.dump() + '\n');
  }
  events_.append(events::first_record(wall_time()) + events::start_record(wall_time(), next_step));
}

void RunLog::write(const std::string& kind, const Progress& progress, double seconds, const Figures& figures) {
  LogLine line{{"kind", kind}, {"step", progress.step}, {"epoch", progress.epoch}, {"seconds", seconds}};
  Figures tagged;
  for (const auto& [name, value] : figures) {
    line.emplace(name, value);
    tagged[fmt::format("{}/{}", kind, name)] = value;
  }
  lines_.append(line.dump() + '\n');
  events_.append(events::scalars_record(wall_time(), progress.step, tagged));
}

RunLog::Place RunLog::sync() {
  for (const File* file : {&lines_, &events_}) file->check(fsync(fileno(file->stream.get())) == 0);
  return {lines_.size, fs::path(events_.path).filename(), events_.size};
}

}  // namespace reel::optim
