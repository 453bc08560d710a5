// benchdnn's --match.
//
// As in benchdnn, it searches the line that would run the problem again, and not the descriptor as it was typed:
// mb2ic16ih8oc16kh3 is searched as "--conv ic16ih8oc16oh6kh3ph0". RE2 does the matching, so there are no
// back-references, counts go up to 1,000, and a compiled pattern may take 8 MiB.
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
