// Turns any problem into one that the algorithms know: real, channels last, in the types of an arithmetic.
//
// Tensors that differ from that are staged: copied into the workspace before the inner kernel runs, or out of it after.
#pragma once

#include <memory>
#include <optional>

#include "backends/cpu/engines/algorithm.h"
#include "backends/cpu/engines/cpu_kernel.h"
#include "backends/cpu/engines/lowering/relayout.h"

namespace hone::impl::cpu {

struct Lowering {
  // With `widens_a`, an A that needs nothing but another type for f32 sums keeps its own, and its zero point.
  Lowering(const Problem& problem, const Machine& machine, int64_t most_in_a_word, bool widens_a = false);

  // The cycles that staging adds to a run.
  double cost() const;

  Problem outer;
  Setting inner;
  bool padded = false;                     // Whether the inner sum has more channels, whose elements are zero.
  UidMap<std::optional<Relayout>> copies;  // By uid, for the tensors that are staged.
};

// A kernel for the outer problem, from one for the inner.
std::unique_ptr<CpuKernel> with_staging(const Lowering& lowering, std::unique_ptr<CpuKernel> inner);

}  // namespace hone::impl::cpu
