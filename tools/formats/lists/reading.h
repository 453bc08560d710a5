// What the readers of lists share: the lines that go in, and the problems and warnings that come out.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.h"
#include "base/files.h"
#include "base/lines.h"
#include "tools/formats/lists/item.h"

namespace hone::impl::lists {

struct Source {
  std::string path = {};  // "-" is standard input; empty for text that was given directly.
  std::vector<std::string> lines = {};

  // "file:line" of lines[index], or empty.
  std::string place(size_t index) const;
};

Source source_of(std::string_view contents, std::string path = "");
Source source_in(const File& file, const std::string& path);

// A list may give the same cause on every line, so each is reported once, with its first place.
class Warnings {
 public:
  void add(const std::string& place, const std::string& message);
  void report() const;

 private:
  struct Entry {
    std::string place, message;
    size_t count;
  };
  std::vector<Entry> entries_;
  std::map<std::string, size_t> index_;
};

class Reading {
 public:
  explicit Reading(int64_t most_problems = kMostProblems) : most_problems_(most_problems) {}

  std::vector<Item> items;
  Warnings warnings;

  void add(const std::string& place, Problem problem) { items.push_back({place, std::move(problem)}); }
  // If `read` throws Status::unsupported, it warns that the problem is left out: the rest of the list is of use.
  void unless_unsupported(const std::string& place, const std::function<void()>& read);
  // Of the items from `first` on, it keeps those whose identity_of() is new to `seen`.
  void drop_repeats(size_t first, std::set<std::string>& seen);
  // To be called before ranges or comma lists are multiplied out. Throws if all of them together give too many
  // problems.
  void allow_expansion(double problems);

 private:
  int64_t most_problems_;
  double expanded_ = 0;
};

// The problem and its name.
std::string identity_of(const Item& item);

inline bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
// Empty, or a comment.
bool is_blank(std::string_view line);
void replace_all(std::string& text, std::string_view old, std::string_view with);
// In lower case, with ASCII's blank and its signs for times and minus.
std::string plain(std::string_view text);
// Splits at blanks; quotes mean nothing.
std::vector<std::string_view> tokens_of(std::string_view text);
// `starts` are separated by single blanks.
bool starts_with_any(std::string_view text, std::string_view starts);
// Two dashes and a letter.
bool is_long_option(std::string_view token);

}  // namespace hone::impl::lists
