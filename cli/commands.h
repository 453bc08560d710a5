// The commands of `hone`. Each returns the exit status.
#pragma once

#include <chrono>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "formats/inputs.h"
#include "plan/planner.h"
#include "problem/fail.h"
#include "problem/text.h"

namespace hone::impl::cli {

using Json = nlohmann::ordered_json;

enum Exit { kDone = 0, kFailed = 1, kBadInput = 2, kInterrupted = 130 };

struct Arguments {
  std::vector<std::string> inputs;
  std::string options;  // The flags that are options, as text.
  bool json = false;
  std::vector<std::string> tensors_in, tensors_out;
  std::string against, write_listing, fill = "round";
};

int tune(const Arguments& arguments);
int find(const Arguments& arguments);
int run(const Arguments& arguments);
int bench(const Arguments& arguments);
int check(const Arguments& arguments);
int list(const Arguments& arguments);
int devices(const Arguments& arguments);
int list_store(const Arguments& arguments);

// The one problem of a command that takes no more.
Problem only_problem(const Arguments& arguments);
// The problem's name, or else its text.
std::string label_of(const Problem& problem);
void print_json(const Json& object);

// From now on, the first SIGINT or SIGTERM asks the command to stop and keep what it has; a second ends the process.
void catch_interrupts();
bool interrupted();

// Plans each problem within the one budget of the command, with a progress bar. It stops early if interrupted.
std::vector<Plan> plan_all(const std::shared_ptr<Context>& context, const std::vector<Item>& items, Options options);

}  // namespace hone::impl::cli
