// A product with few rows or few columns. A work-group shares out the sums of one small tile, and then adds them up.
// A work-item takes STEP terms at a time, which is a whole number of each operand's chunks.
#define CELLS (TILE_ROWS * TILE_COLUMNS)

STAGE {
  SHARED Sum parts[CELLS][ITEMS];
  OPEN_GROUP;
  Sum sums[CELLS];
  UNROLLED for (int i = 0; i < CELLS; ++i) sums[i] = 0;
  UNROLLED_BY_DEPTH for (Index first = FIRST_TERM(z) + lane * STEP; first < end_term; first += ITEMS * STEP) {
    AChunk a_chunks[TILE_ROWS];
    BChunk b_chunks[TILE_COLUMNS];
    UNROLLED for (int e = 0; e < STEP; ++e) {
      const Index tap = (Unsigned)(CHANNELS % STEP == 0 ? first : first + e) / CHANNELS;
      const Index channel = first + e - tap * CHANNELS;
      UNROLLED for (int j = 0; j < TILE_COLUMNS; ++j) {
        const Index at = B_AT(z, 0, tap) + channel * B_CHANNEL + B_COLUMN(SMALLER(column + j, COLUMNS - 1));
        if (e % B_CHUNK == 0) b_chunks[j] = fetch_b(b, at, true);
      }
      UNROLLED for (int r = 0; r < TILE_ROWS; ++r) {
        const Index own = SMALLER(row + r, ROWS - 1);
        if (e % A_CHUNK == 0) a_chunks[r] = fetch_a(a, A_AT(z, own, tap) + channel * A_CHANNEL, A_INSIDE(z, own, tap));
        UNROLLED for (int j = 0; j < TILE_COLUMNS; ++j) {
          sums[r * TILE_COLUMNS + j] += VALUE_IN(A, a_chunks[r], e % A_CHUNK) * VALUE_IN(B, b_chunks[j], e % B_CHUNK);
        }
      }
    }
  }
  UNROLLED for (int i = 0; i < CELLS; ++i) parts[i][lane] = sums[i];
  BARRIER();
  ROLLED for (int width = ITEMS / 2; width > 0; width /= 2) {
    UNROLLED for (int i = 0; i < CELLS; ++i) {
      if (lane < width) parts[i][lane] += parts[i][lane + width];
    }
    BARRIER();
  }
  const Index own_row = row + lane / TILE_COLUMNS, own_column = column + lane % TILE_COLUMNS;
  if (round >= 0 && lane < CELLS && own_row < ROWS && own_column < COLUMNS) {
    finish(&out, (Sums)(parts[lane][0]), D_AT(z, own_row, 0), z, own_column);
  }
}
