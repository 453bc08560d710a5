// Columns of text for people to read.
#pragma once

#include <string>
#include <vector>

namespace hone::impl::cli {

class Table {
 public:
  // A heading that starts with '>' is aligned to the right, as its column is.
  explicit Table(std::vector<std::string> headings);

  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  void print() const;

 private:
  std::vector<std::vector<std::string>> rows_;
  std::vector<bool> to_right_;
};

// "12.3 us"; "-" for 0.
std::string time_text(double seconds);
// GFLOP/s; "-" if there is no time.
std::string rate_text(double flops, double seconds);

}  // namespace hone::impl::cli
