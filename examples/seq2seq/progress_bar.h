#pragma once

#include <reel/models/seq2seq/training.h>

#include <chrono>
#include <string_view>

/// Shows training on standard error: a bar on a terminal, and anywhere else a plain line now and then.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void update(const reel::seq2seq::Progress& progress);

  /// A line that stays.
  void print(std::string_view line);

 private:
  using Clock = std::chrono::steady_clock;

  void erase();

  bool is_terminal_;
  bool is_drawn_ = false;
  reel::seq2seq::Progress first_;  // speed counts from the first update on
  Clock::time_point started_, shown_;
};
