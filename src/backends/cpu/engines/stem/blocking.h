// How the knobs of the engine `stem` cut a filter gradient into row tiles, blocks of pixels and tasks.
#pragma once

#include <cstdint>

#include "backends/cpu/engines/algorithm.h"
#include "backends/cpu/engines/schedule.h"
#include "backends/cpu/pack/window_blocks.h"

namespace hone::impl::cpu {

// The knobs, by their place in a Config. `width` is the vectors of features in a register tile, `depth` the pixels of a
// block, and `tasks` the tasks for each of the `threads`. Those of schedule.h follow.
enum StemKnob { kStemWidth, kStemDepth, kStemTasks, kStemThreads, kStemMicrokernel };

struct StemBlocking {
  StemBlocking(const Setting& setting, const Correlation& forward, const Config& config);

  const MicrokernelSet& set;
  MicrokernelKnobs microkernel;
  WindowBlocks blocks;
  int64_t width, nr, panels, row_tiles;
  int64_t sums_pitch;  // In bytes, from the sums of one term to those of the next.
  int64_t threads, tasks;
};

}  // namespace hone::impl::cpu
