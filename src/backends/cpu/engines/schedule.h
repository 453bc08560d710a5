// The knobs of a generated micro-kernel, which the dense engines and Winograd's products share.
//
//   height     The most rows in a register tile. The registers limit it too, and so do the ways of L1.
//   unroll     The words of the sum in one turn of the inner loop.
//   distance   How many words ahead the current panel of B is prefetched, or 0 for not at all.
//   prefetch   Whether the next rows of A, the next panels of B and the tile's own parts of C and D are prefetched.
//
// They change no element of D. All are refinements (engine/knobs.h), as the cost model cannot price them.
#pragma once

#include <cstdint>
#include <vector>

#include "backends/cpu/microkernels/microkernel.h"
#include "engine/engine.h"

namespace hone::impl::cpu {

// At least. Rows that are a multiple of a page apart share a set of L1, so no more than this many stay in it.
constexpr int64_t kWaysOfL1 = 8;

// The values of the knobs, which follow an engine's own in a Config.
struct MicrokernelKnobs {
  static constexpr size_t kCount = 4;

  // `usable` is false where the portable kernels run, which have no choices.
  static void append_to(std::vector<Knob>& knobs, bool usable);
  MicrokernelKnobs(const Config& config, size_t first);

  // The most rows for a row tile, whose rows are `row_stride` bytes apart.
  int64_t max_mr(const MicrokernelSet& set, int64_t width, int64_t row_stride) const;
  // The steps are those of the cursors, in bytes for each word.
  Schedule schedule(int64_t next_a_step, int64_t next_b_step) const;
  // The height is left out, as it shows in the number of row tiles.
  void describe(Description& description) const { description.insert(description.end(), {unroll, distance, prefetch}); }

  int64_t height, unroll, distance, prefetch;
};

}  // namespace hone::impl::cpu
