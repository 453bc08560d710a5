// What the store has near a problem that it lacks: the problem at other sizes, and on like devices.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/selector.h"
#include "store/store.h"

namespace hone::impl {

// Sizes whose work differs by more than about four times say little about each other.
constexpr double kNearDistance = 1.4;

// Nothing if its strides or its filter do not suit the sizes.
std::optional<Problem> valid_at(const Problem& problem, const RuntimeSizes& sizes);

// The keys under which the store has the same problem for the same instruction set or GPU model, but for another
// processor, driver or thread count. The most like `key` comes first.
std::vector<StoreKey> like_keys(Store& store, const StoreKey& key);

// The problem at each size, and with each set of ranges, for which the store has a plan on this device.
struct StoredSizes {
  StoredSizes(Context& context, const Problem& problem, const Options& options);

  std::vector<Problem> sizes;       // The nearest to the problem's own first.
  std::optional<Problem> covering;  // The narrowest ranges that were tuned and hold every size of the problem.
};

// A stored problem that differs from the wanted one only in its sizes, epilogue, strides, mask or layouts.
struct AlikeSize {
  Problem wanted;  // At the sizes of the stored one.
  std::string key;
};

// Those that differ least, the nearest in size first. Unless `any_size` will do, there are none if the problem's own
// size was not tuned for one, alone or in a range.
std::vector<AlikeSize> alike_sizes(Context& context, const Problem& problem, const Options& options, bool any_size);

// Of the selector's stored results that it admits, the fastest with each format, the fastest of all first. With
// `alike`, they are the results of that key.
std::vector<Sample> stored_samples(Context& context, const Selector& selector, const Options& options, size_t most,
                                   const std::string& alike = {});

}  // namespace hone::impl
