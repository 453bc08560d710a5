// benchdnn's --match.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace re2 {
class RE2;
}

namespace hone::impl::lists {

// benchdnn takes the pattern as a basic regular expression on Linux, and as an extended one on Windows. A list does
// not say for which it was written, so either reading may match.
class MatchFilter {
 public:
  // Throws if neither reading is a regular expression.
  explicit MatchFilter(const std::string& pattern);

  bool finds_in(const std::string& text) const;

 private:
  std::vector<std::shared_ptr<const re2::RE2>> readings_;
};

}  // namespace hone::impl::lists
