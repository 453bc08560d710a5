// What `hone run` and `hone list` do with a network. Each returns the exit status.
#pragma once

#include "tools/cli/reading.h"

namespace hone::impl::cli {

int run_network(const Arguments& arguments, Inputs& inputs);
// For --format graph, and for --format steps.
int list_graphs(const Arguments& arguments);
int list_steps(const Arguments& arguments);

}  // namespace hone::impl::cli
