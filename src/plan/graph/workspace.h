// Where the virtual tensors and the kernels' own scratch memory lie in the one workspace of a graph.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "partition/memory.h"

namespace hone::impl {

struct WorkspaceLayout {
  // Each step's scratch memory lies among the tensors, and lives for that step alone.
  static WorkspaceLayout tight(std::vector<MemoryBlock> blocks, std::span<const size_t> scratch_by_step);
  // The scratch memory of every step lies after the tensors. So its size is known before the kernels are.
  static WorkspaceLayout stacked(const MemoryLayout& tensors, std::span<const size_t> scratch_by_step);

  std::vector<int64_t> buffers, scratch;  // Offsets, by buffer and by step.
  size_t bytes = 0;
};

}  // namespace hone::impl
