#include <reel/core/file.h>
#include <reel/optim/internal/events.h>
#include <reel/optim/internal/run_log.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <nlohmann/json.hpp>
#include <system_error>

namespace reel::optim {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;

double wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// Its name is a common one, and a new run must not replace another program's file.
std::string checked_log(const std::string& path, uint64_t known_bytes) {
  constexpr std::string_view start = R"({"kind":"start")";
  if (known_bytes == 0 && access(path.c_str(), F_OK) == 0 &&
      !start.starts_with(read_file(path).substr(0, start.size()))) {
    throw Error("{} is not the log of a run; move it, or choose another folder", path);
  }
  return path;
}

}  // namespace

RunLog::File::File(std::string path, uint64_t most) : path(std::move(path)), stream(nullptr, std::fclose) {
  if (most == 0) unlink(this->path.c_str());  // it may be a link to the file of another run
  stream.reset(std::fopen(this->path.c_str(), "abe"));
  check(stream && std::fseek(stream.get(), 0, SEEK_END) == 0);
  const auto found = static_cast<uint64_t>(std::ftell(stream.get()));
  size = found < most ? 0 : most;  // one that was cut or removed starts again
  check(ftruncate(fileno(stream.get()), static_cast<off_t>(size)) == 0);
}

void RunLog::File::append(std::string_view bytes) {
  check(std::fwrite(bytes.data(), 1, bytes.size(), stream.get()) == bytes.size() && std::fflush(stream.get()) == 0);
  size += bytes.size();
}

void RunLog::File::check(bool succeeded) const {
  if (!succeeded) throw Error("cannot write {}: {}", path, std::generic_category().message(errno));
}

RunLog::RunLog(const std::string& folder, const Sizes& sizes, const std::map<std::string, std::string>& settings)
    : lines_(checked_log(folder + "/log.jsonl", sizes.lines), sizes.lines),
      events_(folder + "/events.out.tfevents.reel", sizes.events) {
  if (lines_.size == 0) {
    lines_.append(Json{{"kind", "start"}, {"version", format_version}, {"settings", settings}}.dump() + '\n');
  }
  if (events_.size == 0) events_.append(events::first_record(wall_time()));
}

void RunLog::write(const std::string& kind, const Progress& progress, double seconds, const Figures& figures) {
  Json line{{"kind", kind}, {"step", progress.step}, {"epoch", progress.epoch}, {"seconds", seconds}};
  Figures tagged;
  for (const auto& [name, value] : figures) {
    line.emplace(name, value);
    tagged[fmt::format("{}/{}", kind, name)] = value;
  }
  lines_.append(line.dump() + '\n');
  events_.append(events::scalars_record(wall_time(), progress.step, tagged));
}

RunLog::Sizes RunLog::sync() {
  for (const File* file : {&lines_, &events_}) file->check(fsync(fileno(file->stream.get())) == 0);
  return {lines_.size, events_.size};
}

}  // namespace reel::optim
