// Splitting a list among jobs that cannot talk to each other.
#pragma once

#include <string>
#include <vector>

#include "tools/formats/lists/item.h"

namespace hone::impl::lists {

// Keeps the problems of the shard "I/N", with I from 1 to N. Shards take about equally long to tune. They depend on the
// set of problems alone: not on its order, the machine or the store. Problems with one key in the store stay together.
void keep_shard(const std::string& shard, std::vector<Item>& items);

}  // namespace hone::impl::lists
