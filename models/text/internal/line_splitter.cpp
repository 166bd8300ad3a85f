#include <reel/models/text/internal/line_splitter.h>
#include <reel/models/text/internal/unicode.h>

#include <utility>

namespace reel::text {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// A text that has had no LF in so many bytes will have none.
constexpr size_t bytes_to_choose_ends = 1 << 16;

/// Kept past the limit: a byte order mark, a whole character, and a byte that shows it to be whole.
constexpr size_t spare_bytes = 8;

}  // namespace

void LineSplitter::feed(std::string_view bytes) {
  if (ends_ != Ends::unknown) return split(bytes);
  pending_ += bytes;
  if (bytes.find('\n') != std::string_view::npos || pending_.size() >= bytes_to_choose_ends) choose_ends();
}

void LineSplitter::finish() {
  if (ends_ == Ends::unknown) choose_ends();
  if (!pending_.empty() && pending_ != byte_order_mark) end_line();
}

void LineSplitter::choose_ends() {
  const std::string start = std::exchange(pending_, {});
  const bool has_lf = start.find('\n') < bytes_to_choose_ends;
  const bool has_cr = start.find('\r') < bytes_to_choose_ends;
  ends_ = has_cr && !has_lf ? Ends::cr : Ends::lf;
  split(start);
}

void LineSplitter::split(std::string_view bytes) {
  while (!bytes.empty()) {
    if (std::exchange(follows_cr_, false) && bytes[0] == '\n') bytes.remove_prefix(1);
    const size_t end = ends_ == Ends::cr ? bytes.find_first_of("\r\n") : bytes.find('\n');
    append(bytes.substr(0, end));
    if (end == std::string_view::npos) return;
    end_line();
    follows_cr_ = bytes[end] == '\r';
    bytes.remove_prefix(end + 1);
  }
}

void LineSplitter::append(std::string_view bytes) {
  if (is_past_limit_) return;
  const size_t room = most_bytes_ + spare_bytes;
  pending_ += bytes.substr(0, room - pending_.size());
  if (pending_.size() < room) return;
  lines.emplace_back(head(pending_, room - 1));
  pending_.clear();
  is_past_limit_ = true;
}

void LineSplitter::end_line() {
  if (std::exchange(is_past_limit_, false)) return;
  while (pending_.ends_with('\r')) pending_.pop_back();
  if (!std::exchange(has_begun_, true) && pending_.starts_with(byte_order_mark)) {
    pending_.erase(0, byte_order_mark.size());
  }
  lines.push_back(keeps_later_marks_ ? pending_ : replaced(pending_, byte_order_mark, ""));
  pending_.clear();
}

}  // namespace reel::text
