// Putting measurements in order.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tune/measure/measurement.h"

namespace hone::impl {

// `older`, with each result of `newer` added, or put in place of the one with its tag unless it was skipped.
std::vector<Measurement> combine(std::vector<Measurement> older, std::span<const Measurement> newer);

// Working candidates by time, then failures, then those skipped. Equals keep their order.
void sort_by_time(std::vector<Measurement>& results);

// As above, but a tie for first place goes to the incumbent, or else to a workspace less than half the size.
void rank(std::vector<Measurement>& results, std::string_view incumbent);

// A line for each of the first few failures; empty if there are none.
std::string failures_text(std::span<const Measurement> results);

}  // namespace hone::impl
