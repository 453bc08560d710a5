// A convolution on Hopper's tensor cores whose whole filter stays in shared memory.
//
// A slab is a rectangle of 64 outputs, SLAB_X wide. The copy engine brings the patch of the image that its windows
// cover, so each input is fetched once and not for every tap. The warps load their fragments of A from the patch. A
// block is TEAMS warpgroups, each with slabs of its own, whose patches go through STAGES buffers.
//
// A patch has PATCH_Y lines of PATCH_X pixels, each with DEPTH channels. But where the kernel GATHERS, the pixels are
// too short for the copy engine. PATCH_X then counts the elements of a line, and each line of a window is one run.
constexpr int kWarps = 4 * TEAMS, kBlocks = RANGE_0 / ITEMS, kSlabY = 64 / SLAB_X;
constexpr int kSlabsAcross = (OUT_X + SLAB_X - 1) / SLAB_X, kSlabsDown = (OUT_Y + kSlabY - 1) / kSlabY;
constexpr int kSlabs = kSlabsAcross * kSlabsDown * IMAGES;
constexpr int kPatchBytes = PATCH_Y * PATCH_X * (GATHERS ? sizeof(A_TYPE) : kLine);

// A chunk is 16 bytes of terms, and a slice is two. A gathered run takes whole chunks.
constexpr int kChunk = 16 / sizeof(A_TYPE), kSlicesOfALine = kLine / 32;
constexpr int kRun = TAPS_X * CHANNELS, kChunksOfARun = (kRun + kChunk - 1) / kChunk, kRuns = TAPS / TAPS_X;
// A step is one patch, and has this many slices.
constexpr int kSteps = GATHERS ? 1 : (CHANNELS + DEPTH - 1) / DEPTH;
constexpr int kSlices = GATHERS ? (kRuns * kChunksOfARun + 1) / 2 : TAPS * kSlicesOfALine;
// The filter lies as blocks that have a line for each column.
constexpr int kBlockBytes = TILE_COLUMNS * kLine, kBlocksOfAStep = (kSlices + kSlicesOfALine - 1) / kSlicesOfALine;

// A team numbers its steps through all its slabs. Each number names a buffer, and a phase of its barriers.
struct Buffers {
  static constexpr int kPatchPitch = (kPatchBytes + 1023) / 1024 * 1024, kPatchesEnd = TEAMS * STAGES * kPatchPitch;
  static constexpr int kPanelsEnd = kPatchesEnd + kWarps * SLOTS * kPanelBytes;
  static constexpr int kFilterBytes = kSteps * kBlocksOfAStep * kBlockBytes;

  int stage(uint step) const { return team * STAGES + step % STAGES; }
  uint patch(uint step) const { return start + stage(step) * kPatchPitch; }
  uint panels(int warp) const { return start + kPatchesEnd + warp * SLOTS * kPanelBytes; }
  uint filter(int block) const { return start + kPanelsEnd + block * kBlockBytes; }

  uint barrier(int number) const { return start + kPanelsEnd + kFilterBytes + 8 * number; }
  uint filter_arrived() const { return barrier(0); }
  uint filled(uint step) const { return barrier(1 + 2 * stage(step)); }
  uint emptied(uint step) const { return barrier(2 + 2 * stage(step)); }
  uint barriers_of_panels(int warp) const { return barrier(1 + 2 * TEAMS * STAGES + warp * SLOTS); }

  void make_barriers(int warp) const {
    if (warp == 0) make_barrier(filter_arrived(), 1);
    ROLLED for (int step = warp % 4; step < STAGES; step += 4) {
      make_barrier(filled(step), 1);
      make_barrier(emptied(step), 4);
    }
  }

  const uint start;
  const int team;
};

// Those of one warp.
struct Slabs {
  uint number(uint turn) const { return blockIdx.x + (turn * TEAMS + warp / 4) * kBlocks; }
  bool has(uint turn) const { return number(turn) < kSlabs; }
  Index x(uint turn) const { return number(turn) % kSlabsAcross * SLAB_X; }
  Index y(uint turn) const { return number(turn) / kSlabsAcross % kSlabsDown * kSlabY; }
  Index image(uint turn) const { return number(turn) / (kSlabsAcross * kSlabsDown); }
  Corner corner(uint turn, int /*slab*/) const { return {0, x(turn), y(turn) + warp % 4 * kSlabY / 4, image(turn)}; }

  // Where the window of one of the warp's 16 rows starts in a patch.
  int window(int row) const {
    const int output = warp % 4 * 16 + row;
    return output / SLAB_X * STRIDE_Y * PATCH_X + output % SLAB_X * STRIDE_X;
  }

  const int warp;
};

INLINE void load_patch(const Buffers& buffers, const Slabs& slabs, const TensorMap& map, uint step) {
  const uint turn = step / kSteps;
  if (!slabs.has(turn)) return;
  const int x = slabs.x(turn) * STRIDE_X + FIRST_X, y = slabs.y(turn) * STRIDE_Y + FIRST_Y;
  wait_for_end(buffers.emptied(step), step / STAGES - 1);
  arrive_expecting(buffers.filled(step), kPatchBytes);
  load_box<1>(buffers.patch(step), buffers.filled(step), map, GATHERS ? x : step % kSteps * DEPTH, GATHERS ? 0 : x, y,
              slabs.image(turn));
}

#if GATHERS
// The threads lay the filter out themselves, with zeros for the terms that fill a chunk.
INLINE void load_filter(const Buffers& buffers, const B_TYPE* b, const TensorMap& /*map*/) {
  constexpr int kTerms = 2 * kSlices * kChunk, kShares = (TILE_COLUMNS * kTerms + ITEMS - 1) / ITEMS;
  BITS values[kShares];
  UNROLLED for (int share = 0; share < kShares; ++share) {
    const uint i = LANE + share * ITEMS, column = i / kTerms;
    const uint run = i % kTerms / (kChunksOfARun * kChunk), term = i % kTerms % (kChunksOfARun * kChunk);
    const Index at = B_AT(0, 0, run * TAPS_X + term / CHANNELS) + term % CHANNELS * B_CHANNEL + B_COLUMN(column);
    values[share] = column < COLUMNS && run < kRuns && term < kRun ? ((const BITS*)b)[at] : 0;
  }
  UNROLLED for (int share = 0; share < kShares; ++share) {
    const uint i = LANE + share * ITEMS, column = i / kTerms, term = i % kTerms;
    const uint place = buffers.filter(term / DEPTH) + swizzled<kLine>(column * kLine + term % DEPTH * sizeof(BITS));
    if (column < TILE_COLUMNS)
      *shared_pointer<BITS>(place) = sizeof(BITS) == 4 ? rounded_to_tf32(values[share]) : values[share];
  }
  publish_shared();
  BARRIER();
}

// What lies beyond a run belongs to other windows, and may not be finite, so it is not read.
INLINE void load_fragment(uint (&words)[4], uint patch, const Slabs& slabs, int lane, int slice) {
  constexpr int kOfAWord = kChunk / 4;
  UNROLLED for (int i = 0; i < 4; ++i) {
    const int chunk = 2 * slice + i / 2, run = chunk / kChunksOfARun, first = chunk % kChunksOfARun * kChunk;
    const BITS* own = shared_pointer<BITS>(patch) + (slabs.window(lane / 4 + i % 2 * 8) + lane % 4 * kOfAWord);
    words[i] = 0;
    UNROLLED for (int element = 0; element < kOfAWord; ++element) {
      const int term = first + element;
      if (run < kRuns && (first + kChunk <= kRun || lane % 4 * kOfAWord < kRun - term))
        words[i] |= (uint)own[SHIFT_X + run * DILATION_Y * PATCH_X + term] << 16 * element;
    }
  }
}
#else
INLINE void load_filter(const Buffers& buffers, const B_TYPE* /*b*/, const TensorMap& map) {
  if (uniform(LANE / 32) == 1 && is_elected()) {
    arrive_expecting(buffers.filter_arrived(), Buffers::kFilterBytes);
    ROLLED for (int block = 0; block < kSteps * TAPS; ++block)
        load_box<1>(buffers.filter(block), buffers.filter_arrived(), map, block / TAPS * DEPTH, 0, block % TAPS, 0);
  }
  wait_for_end(buffers.filter_arrived(), 0);
}

INLINE void load_fragment(uint (&words)[4], uint patch, const Slabs& slabs, int lane, int slice) {
  const int tap = slice / kSlicesOfALine, pixel = slabs.window(lane % 16) + Y_OF_TAP(tap) * PATCH_X + X_OF_TAP(tap);
  load_matrices(words, patch + (swizzled<kLine>(pixel * kLine + lane / 16 * 16) ^ slice % kSlicesOfALine * 32));
}
#endif

// The fragments are taken a few at a time. While one team loads them, the others keep the tensor cores busy.
INLINE void multiply(float (&sums)[TILE_COLUMNS / 2], const Buffers& buffers, const Slabs& slabs, int lane, uint step) {
  constexpr int kBatches = (kSlices + FRAGMENTS - 1) / FRAGMENTS, kAtOnce = (kSlices + kBatches - 1) / kBatches;
  wait_for_end(buffers.filled(step), step / STAGES);
  UNROLLED for (int first = 0; first < kSlices; first += kAtOnce) {
    uint words[kAtOnce][4];
    UNROLLED for (int i = 0; i < kAtOnce && first + i < kSlices; ++i)
        load_fragment(words[i], buffers.patch(step), slabs, lane, first + i);
    begin_products();
    UNROLLED for (int i = 0; i < kAtOnce && first + i < kSlices; ++i) {
      const int slice = first + i, block = step % kSteps * kBlocksOfAStep + slice / kSlicesOfALine;
      start_product(sums, words[i], descriptor<false>(buffers.filter(block), slice % kSlicesOfALine),
                    slice > 0 || step % kSteps > 0);
    }
    end_group_of_products();
    wait_for_products<0>();
  }
  if (lane == 0) arrive(buffers.emptied(step));
}

extern "C" __global__ __launch_bounds__(ITEMS, 1) void NAME(STAGE_PARAMETERS, MAP a_map, MAP b_map, MAP c_map,
                                                            MAP d_map) {
  if (round < 0) return AWAIT_EARLIER_KERNELS();
  NAME_TENSORS;
  const int lane = LANE % 32, warp = uniform(LANE / 32);
  const Buffers buffers{shared_start(), warp / 4};
  const Slabs slabs{warp};
  Finisher<Slabs> finisher{slabs, c_map, d_map, buffers.panels(warp), buffers.barriers_of_panels(warp), lane};
  if (is_elected()) {
    if (warp == 0) prefetch_map(a_map), prefetch_map(b_map), prefetch_map(d_map);
    buffers.make_barriers(warp);
    finisher.make_barriers();
    publish_shared();
  }
  BARRIER();
  AWAIT_EARLIER_KERNELS();

  // Each team's first warp orders its patches.
  const auto order = [&](uint step) {
    if (warp % 4 == 0 && is_elected()) load_patch(buffers, slabs, a_map, step);
    __syncwarp();
  };
  order(0);
  finisher.load_columns(out, 0, 0);
  load_filter(buffers, b, b_map);
  ROLLED for (uint step = 1; step < STAGES; ++step) order(step);
  finisher.load_first_c();
  ROLLED for (uint turn = 0; slabs.has(turn); ++turn) {
    float sums[TILE_COLUMNS / 2];
    ROLLED for (uint step = turn * kSteps; step < (turn + 1) * kSteps; ++step) {
      multiply(sums, buffers, slabs, lane, step);
      order(step + STAGES);
    }
    finisher.finish_slab(sums, turn, 0);
  }
  finisher.end();
}
