// What `hone run`, `hone list` and `hone check` do with a network.
#pragma once

#include "tools/cli/reading.h"

namespace hone::impl::cli {

// Holds the plan to the references of the operations, and returns its fault, if it has one. A range is checked at both
// ends, unless --dim chooses a size.
std::string check_network(const std::shared_ptr<Context>& context, const Network& network);

// These return the exit status.
int run_network(const Arguments& arguments, Inputs& inputs);
// For --format graph, and for --format steps.
int list_graphs(const Arguments& arguments);
int list_steps(const Arguments& arguments);

}  // namespace hone::impl::cli
