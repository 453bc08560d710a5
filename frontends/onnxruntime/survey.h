// One translation of a whole graph, which tells the nodes that hone can run and the shape of every value.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "frontends/onnxruntime/region.h"

namespace hone::impl::provider {

struct Survey {
  struct Verdict {
    std::string obstacle;   // Why the node cannot be translated before it runs. Empty if it can.
    bool can_wait = false;  // Whether it could be, as far as hone can tell, once its inputs are there.
  };

  Survey() = default;
  explicit Survey(const HostGraph& graph);

  // Nothing if the rank of an input is unknown.
  std::optional<Signature> signature_of(const Region& region) const;

  std::vector<Verdict> verdicts;  // By node.
  std::vector<NamedSize> sizes;
  std::unordered_map<std::string, Forecast> forecasts;
};

}  // namespace hone::impl::provider
