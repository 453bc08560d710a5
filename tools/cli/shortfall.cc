#include "tools/cli/shortfall.h"

#include "base/log.h"

namespace hone::impl::cli {
namespace {

std::string for_engine(std::string_view whose) { return whose.empty() ? "" : " for " + printable(whose); }

}  // namespace

Shortfall::Shortfall(const std::shared_ptr<Context>& context, const Options& options, std::span<const Plan> plans)
    : problems_(plans.size()) {
  if (!options.budget || (options.mode != Mode::tune && options.mode != Mode::retune)) return;
  for (const Plan& plan : plans) {
    if (plan.source() == Source::tag) continue;
    if (plan.measurement().seconds <= 0) {
      ++untuned_;
    } else if (!interrupted() && !Planner(context, plan.problem(), options).is_tuned()) {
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
