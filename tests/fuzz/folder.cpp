// The input is a model folder's files, with "<next>" between them. It is either refused with a reel::Error, or
// translates. Checksums would stop nearly every mutation, so "<source>" and "<target>" in config.json stand for the
// right ones.
#include <reel/models/seq2seq/internal/folder.h>

using namespace reel::seq2seq;

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {  // NOLINT(readability-identifier-naming)
  constexpr std::string_view separator = "<next>";
  std::string_view rest(bytes, size);
  std::map<std::string, std::string_view> files;
  for (const char* name : model_files) {
    files[name] = rest.substr(0, rest.find(separator));
    rest.remove_prefix(std::min(files[name].size() + separator.size(), rest.size()));
  }
  std::string config(files[config_file]);
  for (const std::string side : {"source", "target"}) {
    const size_t at = config.find(fmt::format("<{}>", side));
    if (at != std::string::npos)
      config.replace(at, side.size() + 2, std::to_string(checksum(files[side + ".tokenizer"])));
  }
  files[config_file] = config;
  try {
    Translator::from_files(files).translate({"one é. Two."}, {.search = {.beam = 2, .attention = true}});
  } catch (const reel::Error&) {
    return 0;
  }
  return 0;
}
