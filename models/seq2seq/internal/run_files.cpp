#include <reel/core/file.h>
#include <reel/models/seq2seq/internal/folder.h>
#include <reel/models/seq2seq/internal/run_files.h>
#include <reel/models/text/lines.h>
#include <reel/models/text/unicode.h>

#include <filesystem>

namespace reel::seq2seq {
namespace {

namespace fs = std::filesystem;

constexpr auto sources_file = "dev.source";
constexpr auto targets_file = "dev.target";

void save_side(const std::string& folder, const char* name, const text::Lines& lines) {
  if (has_file(folder, name)) return;
  std::string bytes;
  for (int64_t i = 0; i < lines.count; ++i) bytes.append(lines.line(i)).push_back('\n');
  write_file(fs::path(folder) / name, bytes);
}

/// The lines of dev.source. It gives none if that is not text, since no run wrote such a file.
std::vector<std::string> stored_sources(const std::string& folder) try {
  return text::read_lines(fs::path(folder) / sources_file);
} catch (const Error&) {
  return {};
}

/// Whether some pairs could have been read from a file of these lines, as either side.
bool come_from(const std::vector<std::string>& lines, const Subset& pairs) {
  if (pairs.size() == 0 || pairs.size() > std::ssize(lines)) return false;
  const text::Pair first = pairs[0];
  return std::ranges::any_of(lines, [&](const std::string& line) {
    const std::string read = text::nfc(text::trim(line));
    return read == first.source || read == first.target;
  });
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

std::vector<std::string> files_to_replace(const TrainOptions& o, const text::Corpus& pairs, const text::Corpus& dev,
                                          const Subset& split_dev) {
  std::vector<std::string> names(model_files.begin(), model_files.end());
  if (!has_file(o.folder, sources_file) && !has_file(o.folder, targets_file)) return names;
  const std::vector<std::string> sources = stored_sources(o.folder);
  const bool is_input = come_from(sources, all_of(pairs)) || come_from(sources, all_of(dev));
  const bool is_same_split = std::ssize(sources) == split_dev.size() && come_from(sources, split_dev);
  const bool is_replaceable = o.overwrite && !is_input && (is_same_split || were_split_off(sources));
  if (o.save_dev && !is_replaceable) {
    throw Error("{} holds a {} or {} already; move them, or choose another folder", o.folder, sources_file,
                targets_file);
  }
  if (is_replaceable) {
    names.insert(names.end(), {sources_file, targets_file});
  } else {
    o.on_notice(fmt::format("{} and {} in {} stay, as they may be your own; remove them before you share the folder",
                            sources_file, targets_file, o.folder));
  }
  return names;
}

void save_dev(const std::string& folder, const Subset& dev) {
  save_side(folder, sources_file, dev.side(&text::Pair::source));
  save_side(folder, targets_file, dev.side(&text::Pair::target));
}

}  // namespace reel::seq2seq
