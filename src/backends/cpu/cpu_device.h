// The processor as a device.
//
// Includes point from engines/ through pack/ and microkernels/ to machine/. Only microkernels/ holds vector code. A
// convolution or a product is lowered (engines/lowering/lowering.h), divided into correlations
// (microkernels/correlation.h), and computed by an Algorithm (engines/algorithm.h). Attention and grouped weights have
// engines of their own, and primitives/ runs the other steps of a graph.
//
// Threads claim tasks as they become free. Partial sums therefore belong to tasks and not to threads, and are added in
// a fixed order, so that every run gives the same bits.
#pragma once

#include <functional>
#include <memory>

#include "backends/cpu/machine/machine.h"
#include "engine/device.h"

namespace hone::impl::cpu {

// Loads another library's engine for this many threads, or throws an error that says why it cannot.
struct Vendor {
  std::string name;
  std::function<std::unique_ptr<Engine>(int threads)> load;
};

std::unique_ptr<Device> make_device(const Machine& machine, const std::vector<Vendor>& vendors = {});

// For a processor whose kernels run on a caller's threads from now on. Its own start again if they are needed.
void end_threads(Device& processor);

}  // namespace hone::impl::cpu
