#include "tools/formats/lists/benchdnn_match.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/fail.h"
#include "base/words.h"

namespace hone::impl::lists {
namespace {

// In a basic expression these are operators with a backslash, and plain characters without.
std::string extended_from_basic(std::string_view basic) {
  constexpr std::string_view kSwapped = "(){}|+?";
  std::string extended;
  for (size_t i = 0; i < basic.size(); ++i) {
    const bool is_escaped = basic[i] == '\\' && i + 1 < basic.size();
    const char c = basic[is_escaped ? ++i : i];
    if (is_escaped != (kSwapped.find(c) != std::string_view::npos)) extended += '\\';
    extended += is_escaped && (c == '<' || c == '>') ? 'b' : c;
  }
  return extended;
}

}  // namespace

MatchFilter::MatchFilter(const std::string& pattern) {
  for (const std::string& text : {pattern, extended_from_basic(pattern)})
    readings_.push_back(std::make_shared<const RE2>(text, RE2::Quiet));
  if (std::ranges::none_of(readings_, &RE2::ok))
    invalid("--match={}: expected a regular expression; {}", printable(pattern), printable(readings_[0]->error()));
}

bool MatchFilter::finds_in(const std::string& text) const {
  return std::ranges::any_of(readings_, [&](const auto& each) { return each->ok() && RE2::PartialMatch(text, *each); });
}

}  // namespace hone::impl::lists
