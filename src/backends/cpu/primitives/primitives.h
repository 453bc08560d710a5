// The primitives of engine/primitive.h on the CPU.
//
// They cut their tensors into blocks, and compose the kernels of microkernels/blocks.h on each. Types and strides are
// dealt with as a block is read and written (access.h), so those kernels know only dense rows of a few types. A block's
// scratch memory is on the stack. How the work is cut is settled when a kernel is built, so its bits do not depend on
// the thread that takes a task.
#pragma once

#include <memory>

#include "backends/cpu/machine/team.h"
#include "engine/primitive.h"

namespace hone::impl::cpu::primitives {

// Where a primitive runs.
struct Processor {
  Isa isa;
  int threads;
  Team team;
};

std::unique_ptr<Kernel> build(const Primitive& primitive, const Processor& processor);

}  // namespace hone::impl::cpu::primitives
