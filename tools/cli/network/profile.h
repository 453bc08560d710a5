// The time of a whole network, and of each of its steps.
#pragma once

#include <exception>
#include <nlohmann/json.hpp>

#include "tools/cli/network/arrays.h"
#include "tools/cli/reading.h"

namespace hone::impl::cli {

struct NetworkProfiles {
  Json graphs = Json::array();  // For each network, plan_json() with `seconds`, or else `input` and `error`.
  size_t untuned = 0;           // The steps that a budget has left with a plan that was never timed.
  std::exception_ptr failure =
      {};  // What ended the work after the layers were timed, to be thrown once they are printed.
};

// Plans and times the networks, within what is left of the budget after `spent` seconds. An interrupt ends it.
// The arrays are for the first network.
NetworkProfiles profile_networks(Inputs& inputs, GivenArrays arrays, double spent);
void print_profile(const Json& graph);

}  // namespace hone::impl::cli
