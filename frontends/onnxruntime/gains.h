// The rules by which claim=gains leaves to the host what hone could run. None applies to a node that the host may
// refuse. python/hone/torch/_gains.py has the same rule on borders for PyTorch.
#pragma once

#include <optional>
#include <string>

#include "frontends/onnxruntime/region.h"

namespace hone::impl::provider {

// Whether the host's own provider for the CPU may have no kernel for the node.
bool host_may_refuse(const HostGraph& graph, const HostNode& node);

// Why the host is better at a node, whatever its neighbours.
std::optional<std::string> hosts_advantage(const HostGraph& graph, const HostNode& node);

// Why the host is better at a whole region. `border` are the uids of its ports that other nodes write or read.
std::optional<std::string> hosts_advantage(const Graph& region, std::span<const int64_t> border);

}  // namespace hone::impl::provider
