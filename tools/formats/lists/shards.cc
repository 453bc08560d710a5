#include "tools/formats/lists/shards.h"

#include <algorithm>
#include <queue>
#include <set>

#include "base/fail.h"
#include "base/words.h"
#include "ops/ranges.h"
#include "ops/tensors.h"
#include "ops/text.h"

namespace hone::impl::lists {
namespace {

// In operations. Each candidate's tensors are filled and compared, and even the smallest problem takes time to measure.
double cost_of_one_size(const Problem& problem) {
  constexpr double kFixed = 5e7, kForEachByte = 100;
  double bytes = 0;
  for (const int64_t id : used_uids(problem)) bytes += double(tensor_of(problem, id).bytes());
  return kFixed + kForEachByte * bytes + problem.flops();
}

// A range is tuned at a few sizes. Most are much smaller than its upper end, and none is very large.
double tuning_cost(const Problem& problem) {
  constexpr double kSmallSizes = 3, kLargestSize = 1e10;
  if (!problem.least) return cost_of_one_size(problem);
  return kSmallSizes * cost_of_one_size(at_sizes(problem, *problem.least)) +
         std::min(kLargestSize, cost_of_one_size(at_sizes(problem, runtime_sizes(problem))));
}

}  // namespace

void keep_shard(const std::string& shard, std::vector<Item>& items) {
  const std::vector<std::string> parts = split(shard, '/');
  const int64_t index = parts.size() == 2 ? to_integer(parts[0]).value_or(0) : 0,
                count = parts.size() == 2 ? to_integer(parts[1]).value_or(0) : 0;
  if (index < 1 || index > count) invalid("--shard {}: expected I/N, with I from 1 to N", printable(shard));

  std::set<std::pair<double, std::string>, std::greater<>> costliest_first;
  for (const Item& item : items) costliest_first.emplace(tuning_cost(item.problem.value()), key_text(*item.problem));
  // Each goes to the shard that has least so far.
  using Load = std::pair<double, int64_t>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (int64_t i = 1; i <= std::min(count, std::ssize(costliest_first)); ++i) loads.emplace(0, i);
  std::set<std::string> kept;
  for (const auto& [cost, key] : costliest_first) {
    const auto [load, taker] = loads.top();
    loads.pop();
    loads.emplace(load + cost, taker);
    if (taker == index) kept.insert(key);
  }
  std::erase_if(items, [&](const Item& item) { return !kept.contains(key_text(item.problem.value())); });
}

}  // namespace hone::impl::lists
