// A progress bar with the time left, on standard error if that is a terminal.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "formats/inputs.h"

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
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }
  // This item's part of the work that remains with it.
  double share_of_rest(size_t item) const {
    return (before_[item + 1] - before_[item]) / (before_.back() - before_[item]);
  }

 private:
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const bool visible_;
  std::vector<double> before_{0};  // The expected work before each item, and in all.
  size_t current_ = 0;
  double current_since_ = 0, drawn_at_ = -1;
};

}  // namespace hone::impl::cli
