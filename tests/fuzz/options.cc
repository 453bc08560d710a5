// The options of contexts and plans. No context is made, so no path in them is opened.
#include "plan/options.h"

#include "base/words.h"
#include "target.h"

namespace hone::impl {
namespace {

bool has_same_filters(const Options& a, const Options& b) {
  return a.engines == b.engines && a.exclude == b.exclude && a.tag == b.tag && a.deny == b.deny &&
         a.stages == b.stages && a.max_workspace == b.max_workspace;
}

}  // namespace

void fuzz(std::string_view input) {
  const auto of_context = unless_refused([&] { return context_options(input); });
  const auto of_plan = unless_refused([&] { return plan_options({}, input); });
  require(of_context || !of_plan, "a context takes whatever a plan takes");
  if (!of_context) return;
  const Options& options = *of_context;
  require(options.threads.value_or(1) >= 1 && options.budget.value_or(0) >= 0 && options.timeout > 0,
          "numbers are within their ranges");
  require(!of_plan || has_same_filters(options, *of_plan), "a plan reads its options as a context does");
  require(plan_options({}, "deny=" + notes_text(options.deny)).deny == options.deny, "notes read back");
  std::string quoted;
  for (const std::string& word : split_words(input)) quoted += as_word(word) + ' ';
  require(split_words(quoted) == split_words(input), "quoted words read back");
}

}  // namespace hone::impl
