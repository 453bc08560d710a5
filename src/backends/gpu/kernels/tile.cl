// A product in register tiles, with no local memory. Each work-item sums TILE_ROWS rows by VECTORS vectors of columns.
// It takes STEP channels at a time, which is a whole number of each operand's chunks.
#define VECTORS (TILE_COLUMNS / WIDTH)

STAGE {
  OPEN_TENSORS;
  OPEN_ITEM;
  Sums sums[TILE_ROWS][VECTORS];
  Index columns[VECTORS];
  UNROLLED for (int v = 0; v < VECTORS; ++v) {
    columns[v] = column + v * WIDTH;
    if (B_COLUMNS % TILE_COLUMNS != 0) columns[v] = SMALLER(columns[v], (B_COLUMNS - 1) / WIDTH * WIDTH);
    UNROLLED for (int r = 0; r < TILE_ROWS; ++r) sums[r][v] = (Sums)(0);
  }
  const Index first_channel = TAPS == 1 ? FIRST_TERM(z) : 0, end_channel = TAPS == 1 ? END_TERM(z) : CHANNELS;
  const Index end_tap = TAPS == 1 ? 1 : END_TERM(z) / CHANNELS;
  ROLLED for (Index tap = TAPS == 1 ? 0 : FIRST_TERM(z) / CHANNELS; tap < end_tap; ++tap) {
    // Rows in the padding read the start of A, and drop what they read.
    GLOBAL const A_TYPE* rows[TILE_ROWS];
    bool inside[TILE_ROWS];
    UNROLLED for (int r = 0; r < TILE_ROWS; ++r) {
      const Index own = ROWS % TILE_ROWS == 0 ? row + r : SMALLER(row + r, ROWS - 1);
      inside[r] = A_INSIDE(z, own, tap);
      rows[r] = a + (inside[r] ? A_AT(z, own, tap) : 0);
    }
    GLOBAL const B_TYPE* const weights = b + B_AT(z, 0, tap);
    UNROLLED_BY_DEPTH for (Index first = first_channel; first < end_channel; first += STEP) {
      AChunk a_chunks[TILE_ROWS];
      BChunk b_chunks[TILE_COLUMNS];
      UNROLLED for (int e = 0; e < STEP; ++e) {
        Sums line[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; ++v) {
#if B_CHUNK == 1
          line[v] = gather_b(weights + (first + e) * B_CHANNEL, columns[v]);
#else
          Sum lanes[WIDTH];
          UNROLLED for (int j = 0; j < WIDTH; ++j) {
            const Index at = first + e + B_COLUMN(SMALLER(columns[v] + j, B_COLUMNS - 1));
            if (e % B_CHUNK == 0) b_chunks[v * WIDTH + j] = fetch_b(weights, at, true);
            lanes[j] = VALUE_IN(B, b_chunks[v * WIDTH + j], e % B_CHUNK);
          }
          line[v] = LOAD(lanes);
#endif
        }
        UNROLLED for (int r = 0; r < TILE_ROWS; ++r) {
          if (e % A_CHUNK == 0) a_chunks[r] = fetch_a(rows[r], (first + e) * A_CHANNEL, true);
          const Sum read = VALUE_IN(A, a_chunks[r], e % A_CHUNK), factor = inside[r] ? read : 0;
          UNROLLED for (int v = 0; v < VECTORS; ++v) sums[r][v] = factor * line[v] + sums[r][v];
        }
      }
    }
  }
  Sums results[TILE_ROWS * VECTORS];  // A copy, so that a rolled loop does not take `sums` out of the registers.
  UNROLLED for (int i = 0; i < TILE_ROWS * VECTORS; ++i) results[i] = sums[i / VECTORS][i % VECTORS];
  UNROLLED_ON_GPU for (int r = 0; r < TILE_ROWS; ++r) {
    if (ROWS % TILE_ROWS != 0 && row + r >= ROWS) break;
    UNROLLED_ON_GPU for (int v = 0; v < VECTORS; ++v) {
      if (COLUMNS % TILE_COLUMNS != 0 && column + v * WIDTH >= COLUMNS) break;
      finish(&out, results[r * VECTORS + v], D_AT(z, row + r, 0), z, column + v * WIDTH);
    }
  }
}
