// A race eliminates a loser after a sample or two, and one disturbed sample makes it look far worse than it is. So the
// candidates with which a report compares the winner are timed against it again.
//
// Both sides are checked again, and then timed in alternating runs, outside any budget. The ratio is one of medians.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/commands.h"

namespace hone::impl::cli {

// Each rival's time over the winner's. It is 0 for an empty tag, and for all if the rematch cannot be held.
std::vector<double> rematch(Context& context, const Problem& problem, const Catalogue& catalogue,
                            const std::string& winner, const std::vector<std::string>& rivals);

}  // namespace hone::impl::cli
