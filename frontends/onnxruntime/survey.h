// One translation of a whole graph, which tells the nodes that hone can run and the shape of every value.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "frontends/onnxruntime/region.h"

namespace hone::impl::provider {

struct Survey {
  Survey() = default;
  explicit Survey(const HostGraph& graph);

  // Nothing if the rank of an input is unknown.
  std::optional<Signature> signature_of(const Region& region) const;

  std::vector<std::string> obstacles;  // By node: why it cannot be translated before it runs. Empty if it can.
  std::vector<NamedSize> sizes;
  std::unordered_map<std::string, Forecast> forecasts;
};

// Whether a node with an obstacle could be translated once its inputs are there, as far as hone can tell.
bool can_wait(const HostGraph& graph, size_t index);

}  // namespace hone::impl::provider
