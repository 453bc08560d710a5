// A progress bar with the time left, on standard error if that is a terminal.
#pragma once

#include <string>
#include <vector>

#include "base/stopwatch.h"
#include "tools/formats/inputs.h"

namespace hone::impl::cli {

class Progress {
 public:
  explicit Progress(const std::vector<Item>& items);
  ~Progress() { clear(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  // Says that work on this item is under way.
  void show(size_t item);
  void clear();
  double seconds() const { return watch_.seconds(); }
  // From now on the bar shows the time against this budget, whichever item is under way.
  void end_after(double seconds) { budget_ = seconds; }

 private:
  const Stopwatch watch_;
  const bool visible_;
  std::vector<double> before_{0};  // The expected work before each item, and in all.
  size_t current_ = 0;
  double budget_ = 0, current_since_ = 0, drawn_at_ = -1;
};

}  // namespace hone::impl::cli
