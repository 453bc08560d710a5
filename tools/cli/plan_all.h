// Planning all the problems of a command.
#pragma once

#include "tools/cli/commands.h"

namespace hone::impl::cli {

// By key_text(): what the tunings of this command have measured, in the order of evaluation.
using Trials = std::map<std::string, std::vector<Measurement>>;

// Plans each problem within the one budget of the command, with a progress bar. It stops early if interrupted.
std::vector<Plan> plan_all(const std::shared_ptr<Context>& context, const std::vector<Item>& items,
                           const Options& options, Trials* trials = nullptr);

}  // namespace hone::impl::cli
