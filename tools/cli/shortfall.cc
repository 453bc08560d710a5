#include "tools/cli/shortfall.h"

#include <algorithm>

#include "base/log.h"
#include "plan/planning.h"

namespace hone::impl::cli {
namespace {

std::string for_engine(std::string_view whose) { return whose.empty() ? "" : " for " + printable(whose); }

bool is_timed(const Plan& plan) {
  return std::ranges::all_of(plan.sample_sizes(),
                             [&](const RuntimeSizes& sizes) { return plan.reshape(sizes).measurement().seconds > 0; });
}

}  // namespace

Shortfall::Shortfall(const std::shared_ptr<Context>& context, const Options& options, std::span<const Plan> plans)
    : problems_(plans.size()) {
  if (!options.budget || (options.mode != Mode::tune && options.mode != Mode::retune)) return;
  for (const Plan& plan : plans) {
    if (plan.source() == Source::tag) continue;
    if (!is_timed(plan)) {
      ++untuned_;
    } else if (!interrupted() && !is_tuned(context, plan.problem(), options)) {
      ++unfinished_;
    }
  }
}

int Shortfall::tell_untuned(std::string_view whose) const {
  if (untuned_ == 0) return kDone;
  if (!interrupted()) {
    std::fflush(stdout);
    warn(fmt::format("the budget ended with {} of {} untuned{}; run the command again, or give a larger --budget",
                     untuned_, count_text(problems_, "problem"), for_engine(whose)));
  }
  return kUntuned;
}

void Shortfall::print_unfinished(std::string_view whose) const {
  if (unfinished_ == 0) return;
  fmt::print("The search of {} is unfinished{}, so another run may find a faster plan.\n",
             count_text(unfinished_, "problem"), for_engine(whose));
}

}  // namespace hone::impl::cli
