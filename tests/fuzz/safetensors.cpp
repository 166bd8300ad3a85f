// Any bytes are either refused with a reel::Error, or are tensors that survive being written and read again.
#include <reel/core/internal/safetensors_format.h>

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {  // NOLINT(readability-identifier-naming)
  using namespace reel::safetensors;
  Contents contents;
  try {
    contents = decode(std::string_view(bytes, size), "the input");
  } catch (const reel::Error&) {
    return 0;
  }
  const std::string written = encode(contents.tensors(), {});
  if (encode(decode(std::string_view(written), "the copy").tensors(), {}) != written) std::abort();
  return 0;
}
