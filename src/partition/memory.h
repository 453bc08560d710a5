// Lays the virtual tensors of a schedule out in one workspace, by their lifetimes.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "partition/schedule.h"

namespace hone::impl {

// Lets steps write over an input that they are the last to read, where their kernels permit that.
void work_in_place(Schedule& schedule);

// Memory that is needed during some consecutive steps.
struct MemoryBlock {
  int64_t bytes = 0;
  Range steps;
};

// One for each buffer, with the most bytes that it can have, or those at the typical sizes if there is no most. Only
// those of the workspace have any bytes or steps.
std::vector<MemoryBlock> largest_blocks_of(const Schedule& schedule);

struct MemoryLayout {
  std::vector<int64_t> offsets;  // Each is aligned as a workspace is.
  int64_t bytes = 0;
};

// No two blocks overlap whose steps do. The largest are placed first, each in the tightest gap that holds it.
MemoryLayout lay_out_blocks(std::span<const MemoryBlock> blocks);
// The bytes that are needed during each step. The list may end where no more are.
std::vector<int64_t> live_bytes_by_step(std::span<const MemoryBlock> blocks);
// The most of those. No layout is smaller.
int64_t most_live_bytes(std::span<const MemoryBlock> blocks);

}  // namespace hone::impl
