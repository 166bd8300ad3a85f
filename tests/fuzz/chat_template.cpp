// The input is a template. It is either refused with a reel::Error, or renders a fixed conversation as UTF-8.
#include <reel/core/error.h>
#include <reel/models/text/chat_template.h>
#include <reel/models/text/unicode.h>

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {  // NOLINT(readability-identifier-naming)
  using namespace reel::text;
  static const std::vector<Turn> turns{{"system", " Be brief.\u00A0\n"},
                                       {"user", "日本語 {{ 1 }} 😀"},
                                       {"assistant", "<think>\nHm.\n</think>\n\nCafé"},
                                       {"user", ""}};
  try {
    const ChatTemplate chat({bytes, size}, {{"bos_token", "<s>"}, {"eos_token", "</s>"}});
    if (!is_utf8(chat.render(turns))) std::abort();
  } catch (const reel::Error& error) {
    if (!is_utf8(error.what())) std::abort();
  }
  return 0;
}
