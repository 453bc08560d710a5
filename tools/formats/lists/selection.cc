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
  std::map<Operation, Values> by_operation;
  for (const Item& item : items) by_operation[item.problem.value().op];
  for (const auto& [key, value] : values_of(settings)) {
    std::vector<std::string_view> lacking;
    for (auto& [operation, values] : by_operation) {
      if (has_key(operation, key)) {
        values[key] = value;
      } else {
        lacking.push_back(operation_names()[size_t(operation)]);
      }
    }
    if (lacking.size() == by_operation.size() && !lacking.empty()) {
      invalid("--set {}={}: every problem is {} {}, which has no key '{}'", key, printable(value),
              lacking.front().starts_with('a') ? "an" : "a", fmt::join(lacking, " or "), key);
    }
  }
  const auto drop = [&](Operation operation, const std::string& key) {
    return by_operation.contains(operation) && by_operation[operation].erase(key) > 0;
  };
  // Beside convolutions, n is meant as the batch, and a gemm's n is the width of its layer.
  if (by_operation.contains(Operation::conv) && drop(Operation::gemm, "n"))
    warn("--set n sets the batch of each conv, and leaves each gemm as it is");
  if (by_operation.size() > 1 && drop(Operation::attention, "scale"))
    warn("--set scale sets the epilogue of each conv and gemm, and leaves attention as it is");
  for (Item& item : items) {
    const Values& values = by_operation[item.problem.value().op];
    item.problem = at_place(item.place, [&] { return with_values(item.problem.value(), values); });
  }
}

}  // namespace hone::impl::lists
