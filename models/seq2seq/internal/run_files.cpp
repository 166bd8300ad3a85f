#include <reel/core/file.h>
#include <reel/models/seq2seq/internal/folder.h>
#include <reel/models/seq2seq/internal/run_files.h>

#include <filesystem>

namespace reel::seq2seq {
namespace {

namespace fs = std::filesystem;

constexpr auto sources_file = "dev.source", targets_file = "dev.target";

void save_side(const std::string& path, const text::Lines& lines) {
  std::string bytes;
  for (int64_t i = 0; i < lines.count; ++i) bytes.append(lines.line(i)).push_back('\n');
  write_file(path, bytes);
}

}  // namespace

bool has_file(const std::string& folder, const char* name) {
  std::error_code unreadable;
  return exists(fs::path(folder) / name, unreadable);
}

void check_free(const optim::RunFolder& folder, const TrainOptions& o) {
  if (o.overwrite || (o.resume && folder.has_checkpoint())) return;
  if (folder.has_checkpoint()) {
    throw Error("{} holds a run already; add --resume or --overwrite, or choose another folder", o.folder);
  }
  if (std::ranges::any_of(model_files, [&](const char* name) { return has_file(o.folder, name); })) {
    throw Error("{} holds a model, with no checkpoint to resume; add --overwrite, or choose another folder", o.folder);
  }
}

void check_dev_files(const TrainOptions& o, bool saves_dev) {
  if (!has_file(o.folder, sources_file) && !has_file(o.folder, targets_file)) return;
  if (!saves_dev) {
    o.on_notice(fmt::format("{} and {} in {} were there before, and this run leaves them as they are", sources_file,
                            targets_file, o.folder));
  } else if (!o.overwrite) {
    throw Error("{} holds a {} or {} already; give them as --dev, or choose another folder", o.folder, sources_file,
                targets_file);
  }
}

void save_dev(const std::string& folder, const Subset& dev) {
  save_side(fs::path(folder) / sources_file, dev.side(&text::Pair::source));
  save_side(fs::path(folder) / targets_file, dev.side(&text::Pair::target));
}

/// The checkpoint goes first: what is left of a removal that was cut short is then no run to resume.
void clear(const optim::RunFolder& folder, bool saves_dev) {
  folder.clear();
  for (const char* name : model_files) fs::remove(fs::path(folder.path()) / name);
  if (!saves_dev) return;
  for (const char* name : {sources_file, targets_file}) fs::remove(fs::path(folder.path()) / name);
}

}  // namespace reel::seq2seq
