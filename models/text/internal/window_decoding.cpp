#include <reel/models/text/internal/unicode.h>
#include <reel/models/text/internal/window_decoding.h>

#include <algorithm>

namespace reel::text {

std::string WindowDecoding::window_text() const { return mended(tokenizer_.decode(window_)); }

std::string WindowDecoding::add(int64_t id) {
  constexpr int most_unfinished = 3;  // bytes of a character, each of which may decode as U+FFFD
  constexpr size_t context = 8;       // ids: a whole character of single bytes, with as many before it

  const Controls& controls = tokenizer_.controls();
  if (id == controls.pad || id == controls.start || id == controls.end) return {};
  window_.push_back(id);
  const std::string text = window_text();

  // Hold back what the next byte may turn into a character.
  std::string_view ready = std::string_view(text).substr(std::min(given_, text.size()));
  size_t held = 0;
  for (int i = 0; i < most_unfinished && ready.ends_with(replacement_character); ++i) {
    ready.remove_suffix(replacement_character.size());
    held += replacement_character.size();
  }
  given_ = text.size() - held;

  if (window_.size() >= 2 * context) {
    window_.erase(window_.begin(), window_.end() - context);
    given_ = std::max(window_text().size(), held) - held;
  }
  return mended(ready);
}

std::string WindowDecoding::finish() {
  const std::string text = window_text();
  return mended(text.substr(std::min(given_, text.size())));
}

}  // namespace reel::text
