// Generates the pointwise functions of graph/pointwise_table.h.
//
// A formula is a long chain of instructions that wait for each other, and a core looks ahead through only two or three
// such chains. So several vectors go through it in lockstep: each step is emitted for all of them before the next.
#pragma once

#include <span>

#include "backends/cpu/microkernels/x86/values.h"
#include "graph/pointwise.h"

namespace hone::impl::cpu::x86 {

// The most registers that activate() takes for each vector, beside any that the vector itself lies in.
int registers_to_activate(Isa isa, const PointwiseChain& chain);
// It takes this many more for the numbers of a step, which all vectors share.
constexpr int kRegistersForNumbers = 2;

// Replaces each vector, which is in a register or in memory, by its result.
void activate(const PointwiseChain& chain, std::span<Value> vectors);

}  // namespace hone::impl::cpu::x86
