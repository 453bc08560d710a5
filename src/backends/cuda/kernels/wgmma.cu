// A product on Hopper's tensor cores. A block stays on its multiprocessor, and takes one tile after another.
//
// Its last warp has the copy engine stream lines of A and B, DEPTH terms each, through STAGES buffers. The other warps
// form TEAMS teams, which take the tiles in turn, so that one team multiplies while the other finishes its sums. A team
// is DOWN warpgroups, each of which sums kSlabs slabs of 64 rows. Every warp then passes its 16 rows of a slab through
// buffers of its own, a panel of PANEL columns at a time. The copy engine brings C there, and takes D away.
constexpr int kTeamWarps = 4 * DOWN, kWarps = TEAMS * kTeamWarps, kSlabs = TILE_ROWS / DOWN / 64;
constexpr int kLine = DEPTH * sizeof(A_TYPE), kStageBytes = (TILE_ROWS + TILE_COLUMNS) * kLine;
constexpr int kPanelLine = PANEL * sizeof(D_TYPE), kPanelBytes = 16 * kPanelLine;
constexpr int kPanelsAcross = TILE_COLUMNS / PANEL, kPanels = kSlabs * kPanelsAcross;
constexpr int kStepsOfATap = (CHANNELS + DEPTH - 1) / DEPTH;
constexpr int kTiles = kTilesDown * kTilesAcross * BATCHES, kClusters = RANGE_0 / ITEMS / CLUSTER;

// Steps and panels are numbered through all the tiles of a block. Each number names a buffer, and a phase of its
// barriers.
struct Buffers {
  static constexpr int kPanelsEnd = kWarps * SLOTS * kPanelBytes, kStagesEnd = kPanelsEnd + STAGES * kStageBytes;

  uint panel(int warp, uint number) const { return start + (warp * SLOTS + number % SLOTS) * kPanelBytes; }
  uint a(uint step) const { return start + kPanelsEnd + step % STAGES * kStageBytes; }
  uint b(uint step) const { return a(step) + TILE_ROWS * kLine; }

  uint barrier(int number) const { return start + kStagesEnd + 8 * number; }
  uint filled(uint step) const { return barrier(step % STAGES); }
  uint emptied(uint step) const { return barrier(STAGES + step % STAGES); }
  uint turn(int team) const { return barrier(2 * STAGES + team); }
  uint c_arrived(int warp, uint number) const { return barrier(2 * STAGES + TEAMS + warp * SLOTS + number % SLOTS); }

  void make_barriers(int thread) const {
    const int count = thread < STAGES               ? 1
                      : thread < 2 * STAGES         ? CLUSTER * kTeamWarps
                      : thread < 2 * STAGES + TEAMS ? kTeamWarps
                                                    : 1;
    if (thread < 2 * STAGES + TEAMS + kWarps * SLOTS) make_barrier(barrier(thread), count);
    publish_shared();
  }

  // A warp has done with this step's buffer, into which every block of the cluster loads.
  void release(uint step, int lane) const {
    if (lane < CLUSTER) CLUSTER == 1 ? arrive(emptied(step)) : arrive_in_block(emptied(step), lane);
  }

  const uint start;
};

// Each tap takes whole steps. The copy engine fills the last of them with zeros.
INLINE int step_of(Index term) { return term / CHANNELS * kStepsOfATap + (term % CHANNELS + DEPTH - 1) / DEPTH; }

// A transposed operand lies as blocks of 64 lines, in which the terms are 128 bytes apart.
template <int kLines, bool kTransposed, int kBlocks>
INLINE void load_lines(uint to, uint barrier, const TensorMap& map, int line, int tap, int channel, int batch) {
  UNROLLED for (int i = 0; i < kLines; i += kTransposed ? 64 : kLines) {
    load_box<kBlocks>(to + i * kLine, barrier, map, kTransposed ? line + i : channel, kTransposed ? channel : line, tap,
                      batch);
  }
}

// How wgmma finds the lines from this address on, and in them the 32 bytes of terms with the number `slice`.
template <bool kTransposed>
INLINE ulong descriptor(uint lines, int slice) {
  constexpr uint kSharedSpan = 1 << 18;  // The higher bits of an address name the block in its cluster.
  constexpr ulong kBytes = kTransposed ? 128 : kLine, kSwizzle = kBytes == 128 ? 1 : kBytes == 64 ? 2 : 3;
  constexpr ulong kNextBlock = kTransposed ? 64 * kLine : 16, kNextEightLines = 8 * kBytes;
  return (lines % kSharedSpan / 16 + slice * (kTransposed ? 128 : 2)) | kNextBlock / 16 << 16 |
         kNextEightLines / 16 << 32 | kSwizzle << 62;
}

INLINE void stream_factors(const Buffers& buffers, const TensorMap& a_map, const TensorMap& b_map) {
  uint step = 0;
  ROLLED for (int number = blockIdx.x / CLUSTER; number < kTiles; number += kClusters) {
    const auto [row, column, z] = tile_at(number);
    const int batch = z / SPLITS;
    const Index window = SMALLER(row, ROWS - 1);  // A cluster may hang over the edge, where no window can start.
    ROLLED for (uint own = step_of(FIRST_TERM(z)); own < step_of(END_TERM(z)); ++own, ++step) {
      const int tap = own / kStepsOfATap, channel = own % kStepsOfATap * DEPTH;
      const uint filled = buffers.filled(step);
      wait_for_end(buffers.emptied(step), step / STAGES - 1);
      arrive_expecting(filled, kStageBytes);
#ifdef IMAGE_OF
      load_windows(buffers.a(step), filled, a_map, batch * CHANNELS + channel, X_OF(window), Y_OF(window),
                   IMAGE_OF(window), X_OF_TAP(tap), Y_OF_TAP(tap));
#else
      load_lines<TILE_ROWS, A_TRANSPOSED, 1>(buffers.a(step), filled, a_map, row, 0, channel, A_BATCHED ? batch : 0);
#endif
      const int share = blockIdx.x % CLUSTER * (TILE_COLUMNS / CLUSTER);
      load_lines<TILE_COLUMNS / CLUSTER, B_TRANSPOSED, CLUSTER>(buffers.b(step) + share * kLine, filled, b_map,
                                                                column + share, tap, channel, B_BATCHED ? batch : 0);
    }
  }
  // The block must last until the others have released its buffers.
  ROLLED for (uint last = step + STAGES; CLUSTER > 1 && step < last; ++step)
      wait_for_end(buffers.emptied(step), step / STAGES - 1);
}

// A warp's part of the epilogue.
struct Finisher {
  Tile place_of(const Tile& tile, int panel) const {
    const int slab = warp % kTeamWarps / 4 * kSlabs + panel / kPanelsAcross;
    return {tile.row + slab * 64 + warp % 4 * 16, tile.column + panel % kPanelsAcross * PANEL, tile.z};
  }

  void load_c(uint number) const {
    const int tile = blockIdx.x / CLUSTER + (number / kPanels * TEAMS + warp / kTeamWarps) * kClusters;
    if (tile >= kTiles) return;
    const auto [row, column, z] = place_of(tile_at(tile), number % kPanels);
    arrive_expecting(buffers.c_arrived(warp, number), kPanelBytes);
    load_box<1>(buffers.panel(warp, number), buffers.c_arrived(warp, number), c_map, column, row, 0, z);
  }

  // A lane has two adjacent sums in every eight columns, in two rows that are eight apart.
  void finish_panel(const float* sums, const Tile& place, uint number) const {
    if (HAS_C) {
      wait_for_end(buffers.c_arrived(warp, number), number / SLOTS);
    } else {
      if (is_elected()) wait_for_stores<SLOTS - 1>();
      __syncwarp();
    }
    const uint own = swizzled<kPanelLine>(lane / 4 * kPanelLine + lane % 4 * 2 * sizeof(D_TYPE));
    const auto pair = [&](int i) {
      return shared_pointer<D_TYPE>(buffers.panel(warp, number) + i % 2 * 8 * kPanelLine +
                                    (own ^ i / 2 * 8 * sizeof(D_TYPE)));
    };
    Reals values[PANEL / 4];
    UNROLLED for (int i = 0; i < PANEL / 4; ++i) {
      Index column = place.column + i / 2 * 8 + lane % 4 * 2;
      if (COLUMNS % TILE_COLUMNS != 0) column = SMALLER(column, (COLUMNS - 1) / 2 * 2);
      const Reals c = HAS_C ? CONVERT(Real, JOIN(READS_, D_KIND)(pair(i), 2 * sizeof(D_TYPE))) : Reals(0);
      values[i] = before_activation(&out, LOAD(sums + 2 * i), c, place.z, column);
    }
    UNROLLED for (int i = 0; i < PANEL / 4; ++i) {
      ACTIVATE(values[i]);
      JOIN(WRITES_, D_KIND)(values[i], pair(i), 2 * sizeof(D_TYPE));
    }
    publish_shared();
    __syncwarp();
    if (!is_elected()) return;
    store_box(buffers.panel(warp, number), d_map, place.column, place.row, place.z % SPLITS, place.z / SPLITS);
    if (!HAS_C || number == 0) return;
    wait_for_stores<1>();
    load_c(number - 1 + SLOTS);
  }

  // So that the epilogue does not wait for memory.
  void prefetch_vectors(const Tile& tile) const {
    const Index column = SMALLER(tile.column + lane * 8 % TILE_COLUMNS, COLUMNS - 1);
    if (HAS_BIAS) prefetch(out.bias + BIAS_AT(tile.z, 0, 0) + BIAS_COLUMN(column));
    if (HAS_SCALE) prefetch(out.scale + BIAS_AT(tile.z, 0, 0) + BIAS_COLUMN(column));
  }

  const Buffers& buffers;
  const Output& out;
  const TensorMap &c_map, &d_map;
  const int warp, lane;
};

// Starts the products of one step.
INLINE void multiply(float (&sums)[kSlabs][TILE_COLUMNS / 2], const Buffers& buffers, int warp, uint step, bool add) {
  const uint a_lines = buffers.a(step) + warp % kTeamWarps / 4 * kSlabs * 64 * kLine, b_lines = buffers.b(step);
  wait_for_end(buffers.filled(step), step / STAGES);
  begin_products();
  UNROLLED for (int slice = 0; slice < kLine / 32; ++slice) {
    UNROLLED for (int slab = 0; slab < kSlabs; ++slab) {
      start_product(sums[slab], descriptor<A_TRANSPOSED>(a_lines + slab * 64 * kLine, slice),
                    descriptor<B_TRANSPOSED>(b_lines, slice), add || slice > 0);
    }
  }
  end_group_of_products();
}

#if CLUSTER > 1
#define IN_CLUSTERS __cluster_dims__(CLUSTER, 1, 1)
#else
#define IN_CLUSTERS
#endif
#define MAP const __grid_constant__ TensorMap

extern "C" __global__ __launch_bounds__(ITEMS, RESIDENT)
IN_CLUSTERS void NAME(STAGE_PARAMETERS, MAP a_map, MAP b_map, MAP c_map, MAP d_map) {
  OPEN_TENSORS;
  const int lane = LANE % 32, warp = uniform(LANE / 32), team = warp / kTeamWarps;
  const Buffers buffers{shared_start()};
  if (warp == kWarps && is_elected()) prefetch_map(a_map), prefetch_map(b_map);
  if (warp == 0 && is_elected()) prefetch_map(d_map);
  buffers.make_barriers(LANE);
  CLUSTER == 1 ? BARRIER() : wait_for_cluster();
  if (warp == kWarps) {
    if (is_elected()) stream_factors(buffers, a_map, b_map);
    return;
  }

  const Finisher finisher{buffers, out, c_map, d_map, warp, lane};
  if (HAS_C && is_elected()) {
    ROLLED for (int panel = 0; panel < SLOTS; ++panel) finisher.load_c(panel);
  }
  uint step = 0, place = 0;
  ROLLED for (int number = blockIdx.x / CLUSTER; number < kTiles; number += kClusters, ++place) {
    const Tile tile = tile_at(number);
    const uint end = step + step_of(END_TERM(tile.z)) - step_of(FIRST_TERM(tile.z));
    if (TEAMS > 1 && place % TEAMS != team) {
      step = end;
      continue;
    }
    finisher.prefetch_vectors(tile);
    if (TEAMS > 1 && place > 0) wait_for_end(buffers.turn(team), (place - 1) / TEAMS);
    float sums[kSlabs][TILE_COLUMNS / 2];
    multiply(sums, buffers, warp, step, false);
    ROLLED for (++step; step < end; ++step) {
      multiply(sums, buffers, warp, step, true);
      wait_for_products<1>();
      buffers.release(step - 1, lane);
    }
    if (TEAMS > 1 && lane == 0) arrive(buffers.turn((team + 1) % TEAMS));
    wait_for_products<0>();
    buffers.release(step - 1, lane);
    UNROLLED for (int slab = 0; slab < kSlabs; ++slab) receive(sums[slab]);
    UNROLLED for (int panel = 0; panel < kPanels; ++panel) {
      finisher.finish_panel(sums[panel / kPanelsAcross] + panel % kPanelsAcross * PANEL / 2,
                            finisher.place_of(tile, panel), place / TEAMS * kPanels + panel);
    }
  }
  if (is_elected()) wait_for_stores<0>();  // Shared memory goes with the block.
}
