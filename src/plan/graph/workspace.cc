#include "plan/graph/workspace.h"

#include <algorithm>

namespace hone::impl {

WorkspaceLayout WorkspaceLayout::tight(std::vector<MemoryBlock> blocks, std::span<const size_t> scratch_by_step) {
  const int64_t buffer_count = std::ssize(blocks);
  for (int64_t step = 0; step < std::ssize(scratch_by_step); ++step)
    blocks.push_back({int64_t(scratch_by_step[step]), {step, step + 1}});
  const auto [offsets, total] = lay_out_blocks(blocks);
  return {{offsets.begin(), offsets.begin() + buffer_count},
          {offsets.begin() + buffer_count, offsets.end()},
          size_t(total)};
}

WorkspaceLayout WorkspaceLayout::stacked(const MemoryLayout& tensors, std::span<const size_t> scratch_by_step) {
  const size_t most = scratch_by_step.empty() ? 0 : std::ranges::max(scratch_by_step);
  return {tensors.offsets, std::vector(scratch_by_step.size(), tensors.bytes), size_t(tensors.bytes) + most};
}

}  // namespace hone::impl
