// Counts and reports the problems that a budget has left untuned or unfinished.
#pragma once

#include <span>

#include "tools/cli/commands.h"

namespace hone::impl::cli {

class Shortfall {
 public:
  Shortfall() = default;
  // Counts among the `plans` that were made with `options`. Both counts are 0 unless a budget limited a tuning.
  Shortfall(const std::shared_ptr<Context>& context, const Options& options, std::span<const Plan> plans);

  // Problems whose plan was never timed, and ranges with such a plan at any of their sample sizes.
  size_t untuned() const { return untuned_; }
  // Those that have a timed plan, and whose search another run would continue.
  size_t unfinished() const { return unfinished_; }

  // Warns if there are untuned problems, and returns the exit status. `whose` is an engine's name, or empty for hone.
  int tell_untuned(std::string_view whose = "") const;
  // A line to go under a table, if there are unfinished ones.
  void print_unfinished(std::string_view whose = "") const;

 private:
  size_t problems_ = 0, untuned_ = 0, unfinished_ = 0;
};

}  // namespace hone::impl::cli
