// What the kernels for tensor cores share: the order of their tiles, and the layout of lines in shared memory.
#ifndef CLUSTER
#define CLUSTER 1
#endif
// The blocks of a cluster take tiles that lie one below the other, which count as one.
constexpr Index kTilesDown = (ROWS + CLUSTER * TILE_ROWS - 1) / (CLUSTER * TILE_ROWS);
constexpr Index kTilesAcross = (COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS, kWidestBand = 2048 / TILE_COLUMNS;

struct Tile {
  Index row, column, z;
};

// Tiles run down bands of a few columns. So those that run together share their rows of A and their columns of B in L2.
INLINE Tile tile_at(Unsigned number) {
  constexpr Unsigned kBand = kTilesAcross < kWidestBand ? kTilesAcross : kWidestBand;
  constexpr Unsigned kLastBand = (kTilesAcross - 1) % kBand + 1;
  const Unsigned z = number / (kTilesDown * kTilesAcross), own = number % (kTilesDown * kTilesAcross);
  const Unsigned band = own / (kBand * kTilesDown), rest = own % (kBand * kTilesDown);
  const bool last = band == (kTilesAcross - 1) / kBand;
  const Unsigned down = last ? rest / kLastBand : rest / kBand, across = last ? rest % kLastBand : rest % kBand;
  return {(Index)(down * CLUSTER + blockIdx.x % CLUSTER) * TILE_ROWS, (Index)(band * kBand + across) * TILE_COLUMNS,
          (Index)z};
}

// Permutes the 16-byte chunks of each line, so that the same chunk of 8 successive lines lies in all banks. The copy
// engine and wgmma have this layout built in.
template <int kLineBytes>
INLINE uint swizzled(uint address) {
  return address ^ (address >> 3 & (kLineBytes - 16));
}
