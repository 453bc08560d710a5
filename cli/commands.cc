#include "commands.h"

#include <atomic>
#include <csignal>
#include <nlohmann/json.hpp>

#include "progress.h"

namespace hone::impl::cli {
namespace {

std::atomic<bool> stop_requested = false;

}  // namespace

Problem only_problem(const Arguments& arguments) {
  const std::vector<Item> items = read_problems(arguments.inputs);
  if (items.size() != 1) invalid("expected one problem, and there are {}", items.size());
  return *items.front().problem;
}

std::string label_of(const Problem& problem) {
  return problem.name.empty() ? canonical_text(problem) : printable(problem.name);
}

void print_json(const Json& object) { fmt::print("{}\n", object.dump(2, ' ', false, Json::error_handler_t::replace)); }

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int) { stop_requested = true; };
  action.sa_flags = int(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

bool interrupted() { return stop_requested; }

std::vector<Plan> plan_all(const std::shared_ptr<Context>& context, const std::vector<Item>& items, Options options) {
  catch_interrupts();
  Progress progress(items);
  const std::optional<double> budget = options.budget;
  std::vector<Plan> plans;
  for (size_t i = 0; i < items.size() && !interrupted(); ++i) {
    // Each problem may spend its share of what is left, so that the first does not starve the last.
    if (budget) options.budget = std::max(0.0, *budget - progress.seconds()) * progress.share_of_rest(i);
    const auto on_candidate = [&] {
      progress.show(i);
      return interrupted();
    };
    const auto plan = [&] {
      return Planner(context, *items[i].problem, options, {.interrupted = on_candidate}).plan();
    };
    plans.push_back(items[i].place.empty() ? plan() : at_place(items[i].place, plan));
  }
  return plans;
}

}  // namespace hone::impl::cli
