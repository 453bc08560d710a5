// Searches a space of users' candidates: proposes batches, measures them, and stores each result as it comes.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "plan/custom/stored_measurer.h"
#include "plan/options.h"
#include "tune/search/explorer.h"

namespace hone::impl {

struct SpaceResults {
  // The stored ones that lie in the space, then the new in the order of evaluation. Tags are Space::tag's.
  std::vector<Measurement> results;
  size_t stored = 0;
  Exploration exploration = Exploration::exhaustive;
};

// If `exploration` is unset, the search is exhaustive where the limits surely cover the space, and else the model's.
struct SpaceTuning : Tuning, ExplorerOptions {
  std::vector<Point> first = {};           // Measured before all others, such as a baseline.
  std::vector<Measurement> relative = {};  // Of a search elsewhere, which this one starts from, as from stored ones.
  // Is told what the store has, before anything is built. `on_result` then also hears of each time that is refined.
  std::function<void(const SpaceResults&)> on_start = {};
};

// Sets what a tuning shares with a plan's options: threads, sampling, timeout, and the budget if they have one.
void apply_options(const Options& options, Tuning& tuning);

SpaceResults tune_space(const Space& space, Builder& builder, const SpaceTuning& tuning);

}  // namespace hone::impl
