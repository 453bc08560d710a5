#include "tools/formats/lists/selection.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>

#include "base/log.h"
#include "ops/keys.h"
#include "ops/text.h"
#include "tools/formats/lists/problem_list.h"

namespace hone::impl::lists {
namespace {

using Values = std::map<std::string, std::string, std::less<>>;

bool matches(const std::string& glob, const Item& item) {
  const char* name = item.problem ? item.problem->name.c_str() : "";
  return glob == name || fnmatch(glob.c_str(), name, 0) == 0;
}

Values values_of(std::span<const std::string> settings) {
  Values values;
  for (const std::string& setting : settings) {
    const Word word = at_place("--set", [&] { return to_word(plain_word(setting)); });
    if (std::ranges::count(problem_keys(), word.key) == 0) {
      invalid("--set {}: there is no key '{}'; {}", printable(setting), printable(word.key),
              suggestion(word.key, problem_keys()));
    }
    if (const std::string& first = values.try_emplace(word.key, word.value).first->second; first != word.value)
      invalid("--set: the key '{}' is given twice, as {} and as {}", word.key, printable(first), printable(word.value));
  }
  return values;
}

// It edits the text, which leaves defaults out, so that `out` follows a new dtype, and pad_end a new pad.
Problem with_values(Problem problem, const Values& values) {
  if (const auto dir = values.find("dir"); dir != values.end() && dir->second == "wgrad")
    problem.bias = problem.scale = problem.reduce = false;
  std::string text;
  for (const std::string& word : split_words(labelled_text(problem))) {
    if (!values.contains(std::string_view(word).substr(0, word.find('=')))) text += as_word(word) + ' ';
  }
  for (const auto& [key, value] : values) text += key + '=' + as_word(value) + ' ';
  return at_place("with --set", [&] { return parse_problem(text); });
}

}  // namespace

void keep_named(std::span<const std::string> globs, std::vector<Item>& items) {
  const auto named =
      std::ranges::find_if(items, [](const Item& item) { return item.problem && !item.problem->name.empty(); });
  const std::string hint = named == items.end()
                               ? "no problem has a name"
                               : fmt::format("the first name is '{}'", printable(named->problem->name));
  std::erase_if(items, [&](const Item& item) {
    return std::ranges::none_of(globs, [&](const std::string& glob) { return matches(glob, item); });
  });
  for (const std::string& glob : globs) {
    if (std::ranges::any_of(items, [&](const Item& item) { return matches(glob, item); })) continue;
    const std::string message = fmt::format("--only {} matches no name; {}", printable(glob), hint);
    if (items.empty()) invalid("{}", message);
    warn(message);
  }
}

void override_keys(std::span<const std::string> settings, std::vector<Item>& items) {
  const auto is_conv = [](const Item& item) { return item.problem.value().is_conv(); };
  const bool has_conv = std::ranges::any_of(items, is_conv), has_gemm = !std::ranges::all_of(items, is_conv);
  Values of_conv, of_gemm;
  for (const auto& [key, value] : values_of(settings)) {
    if (has_conv && has_key(Operation::conv, key)) of_conv[key] = value;
    if (has_gemm && has_key(Operation::gemm, key)) of_gemm[key] = value;
    if (!of_conv.contains(key) && !of_gemm.contains(key)) {
      invalid("--set {}={}: every problem is a {}, which has no key '{}'", key, printable(value),
              has_conv ? "conv" : "gemm", key);
    }
  }
  // Beside convolutions, n is meant as the batch, and a gemm's n is the width of its layer.
  if (has_conv && of_gemm.erase("n") > 0) warn("--set n sets the batch of each conv, and leaves each gemm as it is");
  for (Item& item : items) {
    const Values& values = is_conv(item) ? of_conv : of_gemm;
    item.problem = at_place(item.place, [&] { return with_values(item.problem.value(), values); });
  }
}

}  // namespace hone::impl::lists
