#pragma once

#include <reel/optim/fit.h>

#include <chrono>
#include <string_view>

/// Shows progress on standard error: a bar on a terminal, and anywhere else a plain line now and then. If standard
/// error can no longer be written, training goes on. Only the first rank shows anything.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void update(const reel::optim::Progress& progress);

  /// A line that the next one overwrites. It is shown only on a terminal.
  void show_status(const std::string& status);

  /// A line that stays.
  void print(std::string_view line);

 private:
  using Clock = std::chrono::steady_clock;

  void erase();

  bool is_terminal_;
  bool is_drawn_ = false;
  reel::optim::Progress first_;  // speed counts from the first update on
  Clock::time_point started_, shown_;
};
