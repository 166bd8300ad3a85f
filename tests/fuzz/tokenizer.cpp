// The input is a tokenizer.json, and perhaps "<next>" and a tokenizer_config.json. It is either refused with a
// reel::Error, or gives ids in range and text that is UTF-8.
#include <reel/models/text/internal/pipeline/pretrained.h>
#include <reel/models/text/internal/pipeline/tokenizer_classes.h>
#include <reel/models/text/unicode.h>

#include <algorithm>
#include <cstdlib>

using namespace reel::text;

namespace {

std::unique_ptr<Tokenizer> open_input(std::string_view input) {
  constexpr std::string_view separator = "<next>";
  const size_t end = input.find(separator);
  const std::string_view described = input.substr(0, end);
  pipeline::TokenizerFiles files;
  files.bytes[pipeline::tokenizer_file] = described;
  if (end != std::string_view::npos) files.bytes[pipeline::settings_file] = input.substr(end + separator.size());
  files.class_name = pipeline::class_for({}, files.json(pipeline::settings_file), described).name;
  return pipeline::open(std::move(files));
}

void exercise(const Tokenizer& tokenizer) {
  constexpr int64_t most_decoded = 300;
  std::vector<int64_t> first_ids;
  for (int64_t id = 0; id < std::min(tokenizer.size(), most_decoded); ++id) {
    first_ids.push_back(id);
    tokenizer.token(id);
  }
  if (!is_utf8(tokenizer.decode(first_ids))) std::abort();

  for (const char* text : {"", "aab ab's  B,\n123 <s> [MASK] a</s>", " É\u0301İ中 ﷺ▁👍🏽\t"}) {
    const std::vector<int64_t> ids = tokenizer.encode(text);
    const Framed framed = tokenizer.frame(ids, &ids);
    const auto is_in_range = [&](int64_t id) { return id >= 0 && id < tokenizer.size(); };
    if (!std::ranges::all_of(framed.ids, is_in_range) || !is_utf8(tokenizer.decode(framed.ids))) std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {  // NOLINT(readability-identifier-naming)
  try {
    exercise(*open_input({bytes, size}));
  } catch (const reel::Error&) {
    return 0;
  }
  return 0;
}
