// The first byte chooses how to read the rest. It is either refused with a reel::Error, or gives clean pairs.
#include <reel/core/error.h>
#include <reel/models/text/corpus.h>
#include <reel/models/text/unicode.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace {

using namespace reel::text;

/// The path of a file in memory that now holds `bytes`.
std::string path_to(size_t which, std::string_view bytes) {
  static const std::array files{memfd_create("first", 0), memfd_create("second", 0)};
  const int file = files.at(which);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) std::abort();
  return fmt::format("/proc/self/fd/{}", file);
}

Corpus read(unsigned mode, std::string_view bytes) {
  const size_t middle = bytes.size() / 2;
  if (mode & 32) return read_aligned(path_to(0, bytes.substr(0, middle)), path_to(1, bytes.substr(middle)));
  const std::array<std::vector<std::string>, 4> columns{{{}, {"3", "1"}, {"en", "de"}, {"en", "2"}}};
  return read_table(path_to(0, bytes), {columns.at(mode & 3), mode & 4 ? std::optional(true) : std::nullopt,
                                        std::array{'\0', '\0', ',', '\t'}.at(mode >> 3 & 3)});
}

bool is_clean(const std::string& side) {
  return !side.empty() && is_utf8(side) && trim(side) == side && side.find('\n') == std::string::npos;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {  // NOLINT(readability-identifier-naming)
  if (size == 0) return 0;
  Corpus corpus;
  try {
    corpus = read(static_cast<unsigned char>(bytes[0]), {bytes + 1, size - 1});
  } catch (const reel::Error&) {
    return 0;
  }
  if (corpus.size() == 0) std::abort();
  for (int64_t i = 0; i < corpus.size(); ++i) {
    if (!is_clean(corpus[i].source) || !is_clean(corpus[i].target)) std::abort();
  }
  return 0;
}
