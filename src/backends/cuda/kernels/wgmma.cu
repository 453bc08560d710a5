// A product on Hopper's tensor cores. A block stays on its multiprocessor, and takes one tile after another.
//
// Its last warp has the copy engine stream lines of A and B, DEPTH terms each, through STAGES buffers. The other warps
// form TEAMS teams, which take the tiles in turn, so that one team multiplies while the other finishes its sums. A team
// is DOWN warpgroups, each of which sums SLABS slabs.
//
// If all its tiles have the same columns, a block may keep their B, which it then loads only with the first.
constexpr int kTeamWarps = 4 * DOWN, kWarps = TEAMS * kTeamWarps;
constexpr int kABytes = TILE_ROWS * kLine, kBBytes = TILE_COLUMNS * kLine;
constexpr int kStepsOfATap = (CHANNELS + DEPTH - 1) / DEPTH, kBBuffers = KEEPS_B ? TAPS * kStepsOfATap : STAGES;
constexpr int kTiles = kTilesDown * kTilesAcross * BATCHES, kClusters = RANGE_0 / ITEMS / CLUSTER;
static_assert(!KEEPS_B || (kTilesAcross <= kWidestBand && kClusters % kTilesAcross == 0));

// Steps are numbered through all the tiles of a block. Each number names a buffer, and a phase of its barriers.
struct Buffers {
  static constexpr int kPanelsEnd = kWarps * SLOTS * kPanelBytes, kAEnd = kPanelsEnd + STAGES * kABytes;

  uint panels(int warp) const { return start + warp * SLOTS * kPanelBytes; }
  uint a(uint step) const { return start + kPanelsEnd + step % STAGES * kABytes; }
  uint b(uint step) const { return start + kAEnd + step % kBBuffers * kBBytes; }

  uint barrier(int number) const { return start + kAEnd + kBBuffers * kBBytes + 8 * number; }
  uint filled(uint step) const { return barrier(step % STAGES); }
  uint emptied(uint step) const { return barrier(STAGES + step % STAGES); }
  uint turn(int team) const { return barrier(2 * STAGES + team); }
  uint barriers_of_panels(int warp) const { return barrier(2 * STAGES + TEAMS + warp * SLOTS); }

  // A warp makes its barriers one by one even if each lane has one, so every warp takes a few.
  void make_barriers(int warp) const {
    ROLLED for (int stage = warp; stage < STAGES; stage += kWarps + 1) {
      make_barrier(filled(stage), 1);
      make_barrier(emptied(stage), CLUSTER * kTeamWarps);
    }
    if (TEAMS > 1 && warp < TEAMS) make_barrier(turn(warp), kTeamWarps);
  }

  // A warp has done with this step's buffer, into which every block of the cluster loads.
  void release(uint step, int lane) const {
    if (lane < CLUSTER) CLUSTER == 1 ? arrive(emptied(step)) : arrive_in_block(emptied(step), lane);
  }

  const uint start;
};

// Those of one warp.
struct Tiles {
  int number(uint turn) const { return blockIdx.x / CLUSTER + (turn * TEAMS + warp / kTeamWarps) * kClusters; }
  bool has(uint turn) const { return number(turn) < kTiles; }

  Corner corner(uint turn, int slab) const {
    const auto [row, column, z] = tile_at(number(turn));
    return {column, row + (warp % kTeamWarps / 4 * SLABS + slab) * 64 + warp % 4 * 16, z % SPLITS, z / SPLITS};
  }

  const int warp;
};

// Each tap takes whole steps. The copy engine fills the last of them with zeros.
INLINE int step_of(Index term) { return term / CHANNELS * kStepsOfATap + (term % CHANNELS + DEPTH - 1) / DEPTH; }

template <int kLines, bool kTransposed, int kBlocks>
INLINE void load_lines(uint to, uint barrier, const TensorMap& map, int line, int tap, int channel, int batch) {
  UNROLLED for (int i = 0; i < kLines; i += kTransposed ? 64 : kLines) {
    load_box<kBlocks>(to + i * kLine, barrier, map, kTransposed ? line + i : channel, kTransposed ? channel : line, tap,
                      batch);
  }
}

INLINE void stream_factors(const Buffers& buffers, const TensorMap& a_map, const TensorMap& b_map) {
  uint step = 0;
  ROLLED for (int number = blockIdx.x / CLUSTER; number < kTiles; number += kClusters) {
    const auto [row, column, z] = tile_at(number);
    const int batch = z / SPLITS;
    const Index window = SMALLER(row, ROWS - 1);  // A cluster may hang over the edge, where no window can start.
    // The taps are innermost, as they read much the same pixels, which are then still in L2.
    const uint first = step_of(FIRST_TERM(z)), steps = step_of(END_TERM(z)) - first;
    const uint taps = TAPS == 1 ? 1 : steps / kStepsOfATap;
    ROLLED for (uint own = 0, nth = 0, channel = first % kStepsOfATap * DEPTH; own < steps; ++own, ++step) {
      const int tap = first / kStepsOfATap + nth;
      const uint filled = buffers.filled(step);
      wait_for_end(buffers.emptied(step), step / STAGES - 1);
      const bool loads_b = !KEEPS_B || step < kBBuffers;
      arrive_expecting(filled, loads_b ? kABytes + kBBytes : kABytes);
#ifdef IMAGE_OF
      load_windows(buffers.a(step), filled, a_map, batch * CHANNELS + channel, X_OF(window), Y_OF(window),
                   IMAGE_OF(window), X_OF_TAP(tap), Y_OF_TAP(tap));
#else
      load_lines<TILE_ROWS, A_TRANSPOSED, 1>(buffers.a(step), filled, a_map, row, 0, channel, A_BATCHED ? batch : 0);
#endif
      const int share = blockIdx.x % CLUSTER * (TILE_COLUMNS / CLUSTER);
      if (loads_b) {
        load_lines<TILE_COLUMNS / CLUSTER, B_TRANSPOSED, CLUSTER>(buffers.b(step) + share * kLine, filled, b_map,
                                                                  column + share, tap, channel, B_BATCHED ? batch : 0);
      }
      if (++nth == taps) nth = 0, channel += DEPTH;
    }
  }
  // The block must last until the others have released its buffers.
  ROLLED for (uint last = step + STAGES; CLUSTER > 1 && step < last; ++step)
      wait_for_end(buffers.emptied(step), step / STAGES - 1);
}

// Starts the products of one step.
INLINE void multiply(float (&sums)[SLABS][TILE_COLUMNS / 2], const Buffers& buffers, int warp, uint step, bool add) {
  const uint a_lines = buffers.a(step) + warp % kTeamWarps / 4 * SLABS * 64 * kLine, b_lines = buffers.b(step);
  wait_for_end(buffers.filled(step), step / STAGES);
  begin_products();
  UNROLLED for (int slice = 0; slice < kLine / 32; ++slice) {
    UNROLLED for (int slab = 0; slab < SLABS; ++slab) {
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

extern "C" __global__ __launch_bounds__(ITEMS, RESIDENT)
IN_CLUSTERS void NAME(STAGE_PARAMETERS, MAP a_map, MAP b_map, MAP c_map, MAP d_map) {
  if (round < 0) return AWAIT_EARLIER_KERNELS();
  NAME_TENSORS;
  const int lane = LANE % 32, warp = uniform(LANE / 32), team = warp / kTeamWarps;
  const Buffers buffers{shared_start()};
  Finisher<Tiles> finisher{{warp}, c_map, d_map, buffers.panels(warp), buffers.barriers_of_panels(warp), lane};
  if (is_elected()) {
    if (warp == kWarps) prefetch_map(a_map), prefetch_map(b_map);
    if (warp == 0) prefetch_map(d_map);
    buffers.make_barriers(warp);
    if (warp < kWarps) finisher.make_barriers();
    publish_shared();
  }
  CLUSTER == 1 ? BARRIER() : wait_for_cluster();
  AWAIT_EARLIER_KERNELS();
  if (warp == kWarps) {
    if (is_elected()) stream_factors(buffers, a_map, b_map);
    return;
  }

  uint step = 0, place = 0;
  ROLLED for (int number = blockIdx.x / CLUSTER; number < kTiles; number += kClusters, ++place) {
    const Tile tile = tile_at(number);
    const uint end = step + step_of(END_TERM(tile.z)) - step_of(FIRST_TERM(tile.z));
    if (TEAMS > 1 && place % TEAMS != team) {
      step = end;
      continue;
    }
    finisher.load_columns(out, tile.z, tile.column);
    if (TEAMS > 1 && place > 0) wait_for_end(buffers.turn(team), (place - 1) / TEAMS);
    if (place < TEAMS) finisher.load_first_c();  // Any earlier, it would hold up the factors of the first team.
    float sums[SLABS][TILE_COLUMNS / 2];
    multiply(sums, buffers, warp, step, false);
    ROLLED for (++step; step < end; ++step) {
      multiply(sums, buffers, warp, step, true);
      wait_for_products<1>();
      buffers.release(step - 1, lane);
    }
    if (TEAMS > 1 && lane == 0) arrive(buffers.turn((team + 1) % TEAMS));
    wait_for_products<0>();
    buffers.release(step - 1, lane);
    UNROLLED for (int slab = 0; slab < SLABS; ++slab) finisher.finish_slab(sums[slab], place / TEAMS, slab);
  }
  finisher.end();
}
