// Problems that missed the store: why they did, and their list in $HONE_RECORD, for `hone tune`.
#pragma once

#include <string>

#include "ops/problem.h"
#include "store/store.h"

namespace hone::impl {

// Why the store has no plan under this key. If it or its base has the problem under other keys, the text says how the
// nearest of them differ: in threads, cache, instruction set, processor or device.
std::string explain_miss(Store& store, const StoreKey& key);

// Appends the problem, if the variable is set and the list lacks it. Any threads and processes may call it at once.
// A list that cannot be written costs one warning.
void record_miss(const Problem& problem);

}  // namespace hone::impl
