// The engine configurations that cuDNN's heuristics name for a problem, as offers.
#pragma once

#include <optional>

#include "backends/cuda/cudnn/backend.h"
#include "backends/cuda/offers.h"

namespace hone::impl::cuda {

// The GPU for which cuDNN is asked: that of a handle, or one that a DEVICEPROP descriptor describes.
struct CudnnTarget {
  cudnnHandle_t handle = nullptr;
  std::optional<Descriptor> description = {};
};

// Those of mode A come first, and then those of mode B and of the fallback mode. `build` makes a configuration's call.
std::vector<Offer> cudnn_offers(const Cudnn& api, const CudnnTarget& target, const Problem& problem, Type bias,
                                const std::function<Offer::Call(const Descriptor&)>& build);

}  // namespace hone::impl::cuda
