// Removing from the store what is of no more use.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "store/store.h"

namespace hone::impl {

struct Pruning {
  // The devices at hand, by fingerprint, each with its engines' versions by name. Results of other versions go.
  std::map<std::string, std::map<std::string, std::string>> devices;
  bool other_devices = false;             // Whether all that belongs to any other device goes.
  std::optional<double> older_than = {};  // Days since a key last changed.
  std::optional<int64_t> keep = {};       // Working candidates of each engine. Failures stay, so that they are avoided.
};

// Returns the number of results removed. It takes a few keys at a time, and then the file shrinks to what is left.
int64_t prune(Store& store, const Pruning& pruning);

}  // namespace hone::impl
