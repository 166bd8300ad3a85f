#include "progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace {

constexpr int64_t default_terminal_width = 80;
constexpr int64_t most_bar_cells = 20;
constexpr std::chrono::milliseconds time_between_bars(100);  // on a terminal
constexpr std::chrono::seconds time_between_lines(10);       // anywhere else

std::string clock_time(double seconds) {
  const auto whole = static_cast<int64_t>(seconds);
  return whole < 3600 ? fmt::format("{}:{:02}", whole / 60, whole % 60)
                      : fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

void show(const std::string& text) {
  if (reel::optim::rank() == 0) static_cast<void>(std::fputs(text.c_str(), stderr));
}

int64_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : default_terminal_width;
}

}  // namespace

ProgressBar::ProgressBar() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

void ProgressBar::update(const reel::optim::Progress& progress) {
  const Clock::time_point now = Clock::now();
  if (first_.step == 0) {
    first_ = progress;
    started_ = now;
    shown_ = now;
  }
  if (progress.step == first_.step) return;  // there is no speed to show yet
  const bool is_too_soon = now - shown_ < (is_terminal_ ? time_between_bars : time_between_lines);
  if (is_too_soon && progress.step < progress.steps) return;
  shown_ = now;
  const double seconds = std::chrono::duration<double>(now - started_).count();
  const double left =
      seconds * static_cast<double>(progress.steps - progress.step) / static_cast<double>(progress.step - first_.step);
  const std::string figures = fmt::format("{:3}%  epoch {}/{}  loss {:.3f}  {:.0f} tokens/s  {} left",
                                          100 * progress.step / progress.steps, progress.epoch, progress.epochs,
                                          progress.loss, (progress.weight - first_.weight) / seconds, clock_time(left));
  if (!is_terminal_) {
    print(figures);
    return;
  }

  const int64_t room = terminal_width() - 1;
  const int64_t cells = std::clamp<int64_t>(room - std::ssize(figures) - 1, 0, most_bar_cells);
  std::string bar;
  for (int64_t i = 0; i < cells; ++i) bar += i < cells * progress.step / progress.steps ? "█" : "░";
  show(fmt::format("\r{} {}\x1b[K", bar, figures.substr(0, std::max<int64_t>(room - cells - 1, 0))));
  is_drawn_ = true;
}

void ProgressBar::show_status(const std::string& status) {
  if (!is_terminal_) return;
  show(fmt::format("\r{}\x1b[K", status.substr(0, terminal_width() - 1)));
  is_drawn_ = true;
}

void ProgressBar::print(std::string_view line) {
  erase();
  show(fmt::format("{}\n", line));
}

void ProgressBar::erase() {
  if (is_drawn_) show("\r\x1b[K");
  is_drawn_ = false;
}
