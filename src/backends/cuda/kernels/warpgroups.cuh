// What the kernels for Hopper's tensor cores share: how wgmma finds a matrix, and the epilogue.
//
// A warpgroup sums slabs of 64 rows. Each warp then passes its 16 rows of a slab through SLOTS buffers of its own, a
// panel of PANEL columns at a time. The copy engine brings C there, and takes D away.
constexpr int kLine = DEPTH * sizeof(A_TYPE);
constexpr int kPanelLine = PANEL * sizeof(D_TYPE), kPanelBytes = 16 * kPanelLine;
constexpr int kPanelsAcross = TILE_COLUMNS / PANEL, kPanels = SLABS * kPanelsAcross;

#define MAP const __grid_constant__ TensorMap

// How wgmma finds the lines from this address on, and in them the 32 bytes of terms with the number `slice`. A
// transposed operand lies as blocks of 64 lines, in which the terms are 128 bytes apart.
template <bool kTransposed>
INLINE ulong descriptor(uint lines, int slice) {
  constexpr uint kSharedSpan = 1 << 18;  // The higher bits of an address name the block in its cluster.
  constexpr ulong kBytes = kTransposed ? 128 : kLine, kSwizzle = kBytes == 128 ? 1 : kBytes == 64 ? 2 : 3;
  constexpr ulong kNextBlock = kTransposed ? 64 * kLine : 16, kNextEightLines = 8 * kBytes;
  return (lines % kSharedSpan / 16 + slice * (kTransposed ? 128 : 2)) | kNextBlock / 16 << 16 |
         kNextEightLines / 16 << 32 | kSwizzle << 62;
}

// The bias or the scale of a tile's columns, which the lanes of a warp hold between them. They are loaded before the
// sums, so that the epilogue does not wait for memory.
struct ColumnValues {
  void load(const BIAS_TYPE* from, Index first, int lane) {
    UNROLLED for (int i = 0; i < kRuns; ++i) pairs[i] =
        gather_vector(from, SMALLER(first + 64 * i + 2 * lane, (COLUMNS - 1) / 2 * 2));
  }

  // The lane's two of the eight from `column` on.
  Reals of(int column, int lane) const {
    const int holder = column % 64 / 2 + lane % 4;
    return mapped<Real>(pairs[column / 64], [=](Real value) { return __shfl_sync(~0U, value, holder); });
  }

  static constexpr int kRuns = (TILE_COLUMNS + 63) / 64;
  Reals pairs[kRuns];
};

// Where a warp's 16 rows of a slab start in the maps of C and D.
struct Corner {
  Index column, i1, i2, i3;
};

// A warp's part of the epilogue. The warp takes one tile in each turn. `Tiles::has(turn)` says whether there is one,
// and `Tiles::corner(turn, slab)` where it lies.
template <class Tiles>
struct Finisher {
  // Panels are numbered through all turns. Each number names a buffer, and a phase of its barrier.
  uint buffer(uint number) const { return buffers + number % SLOTS * kPanelBytes; }
  uint c_arrived(uint number) const { return barriers + number % SLOTS * 8; }

  // These two are for one lane.
  void make_barriers() const {
    UNROLLED for (int slot = 0; slot < SLOTS && HAS_C; ++slot) make_barrier(c_arrived(slot), 1);
  }

  void load_c(uint number) const {
    if (!tiles.has(number / kPanels)) return;
    const auto [column, i1, i2, i3] = tiles.corner(number / kPanels, number % kPanels / kPanelsAcross);
    arrive_expecting(c_arrived(number), kPanelBytes);
    load_box<1>(buffer(number), c_arrived(number), c_map, column + number % kPanelsAcross * PANEL, i1, i2, i3);
  }

  void load_first_c() const {
    if (!HAS_C || !is_elected()) return;
    ROLLED for (int number = 0; number < SLOTS; ++number) load_c(number);
  }

  void load_columns(const Output& out, Index z, Index column) {
    if (HAS_BIAS) bias.load(out.bias + BIAS_AT(z, 0, 0), column, lane);
    if (HAS_SCALE) scale.load(out.scale + BIAS_AT(z, 0, 0), column, lane);
  }

  // A lane has two adjacent sums in every eight columns, in two rows that are eight apart.
  void finish_panel(const float* sums, int first, uint number) const {
    if (HAS_C) {
      wait_for_end(c_arrived(number), number / SLOTS);
    } else {
      if (is_elected()) wait_for_stores<SLOTS - 1>();
      __syncwarp();
    }
    const uint own = swizzled<kPanelLine>(lane / 4 * kPanelLine + lane % 4 * 2 * sizeof(D_TYPE));
    const auto pair = [&](int i) {
      return shared_pointer<D_TYPE>(buffer(number) + i % 2 * 8 * kPanelLine + (own ^ i / 2 * 8 * sizeof(D_TYPE)));
    };
    Reals values[PANEL / 4];
    UNROLLED for (int column = 0; column < PANEL; column += 8) {
      const Reals factor = HAS_SCALE ? scale.of(first + column, lane) : Reals(1);
      const Reals offset = HAS_BIAS ? bias.of(first + column, lane) : Reals(0);
      UNROLLED for (int i = column / 4; i < column / 4 + 2; ++i) {
        const Reals c = HAS_C ? CONVERT(Real, JOIN(READS_, D_KIND)(pair(i), 2 * sizeof(D_TYPE))) : Reals(0);
        values[i] = before_activation(LOAD(sums + 2 * i), factor, c, offset);
      }
    }
    UNROLLED for (int i = 0; i < PANEL / 4; ++i) {
      ACTIVATE(values[i]);
      JOIN(WRITES_, D_KIND)(values[i], pair(i), 2 * sizeof(D_TYPE));
    }
    publish_shared();
    __syncwarp();
  }

  void finish_slab(float (&sums)[TILE_COLUMNS / 2], uint turn, int slab) const {
    receive(sums);
    const auto [column, i1, i2, i3] = tiles.corner(turn, slab);
    UNROLLED for (int panel = 0; panel < kPanelsAcross; ++panel) {
      const uint number = turn * kPanels + slab * kPanelsAcross + panel;
      finish_panel(sums + panel * PANEL / 2, panel * PANEL, number);
      if (!is_elected()) continue;
      store_box(buffer(number), d_map, column + panel * PANEL, i1, i2, i3);
      if (!HAS_C || number == 0) continue;
      wait_for_stores<1>();
      load_c(number - 1 + SLOTS);
    }
  }

  // Shared memory goes with the block.
  void end() const {
    if (is_elected()) wait_for_stores<0>();
  }

  const Tiles tiles;
  const TensorMap &c_map, &d_map;
  const uint buffers, barriers;
  const int lane;
  ColumnValues bias, scale;
};
