// A product through local memory. A work-group sums a block of TILE_ROWS by TILE_COLUMNS, DEPTH terms at a time.
//
// In each step it fetches the next terms into registers, multiplies those in one of its BUFFERS, and stores the next in
// the other. If local memory has room for only one buffer, that takes a second barrier.
#define DOWN (ITEMS / ACROSS)
#define ITEM_ROWS (TILE_ROWS / DOWN)
#define VECTORS (TILE_COLUMNS / ACROSS / WIDTH)
// Neighbouring work-items share their columns, which lets a GPU serve both with one read of local memory.
#define PAIR (DOWN > 1 ? 2 : 1)
// Given all eight terms of a step, NVIDIA's compiler reads so far ahead that a large tile in a batch spills.
#if !ON_CPU && defined(GROUPS_AT_ONCE) && DEPTH == 8 && RANGE_2 > 1
#define UNROLLED_OVER_TERMS _Pragma("unroll 4")
#else
#define UNROLLED_OVER_TERMS UNROLLED_ON_GPU
#endif

// An operand's part of a step has DEPTH terms for each of its PLACES, which are rows or columns. Neighbouring
// work-items fetch chunks that are adjacent in memory, and `i` counts the elements in that order.
#define A_PLACES TILE_ROWS
#define B_PLACES TILE_COLUMNS
#define SHARE(X) ((X##_PLACES * DEPTH / X##_CHUNK + ITEMS - 1) / ITEMS)
#define FIRST_OF(X, s) ((lane + (s)*ITEMS) * X##_CHUNK)
#define IS_IN_BLOCK(X, i) (X##_PLACES * DEPTH % (ITEMS * X##_CHUNK) == 0 || (i) < X##_PLACES * DEPTH)
#define TERM_OF(X, i) (int)(X##_ALONG_SUM ? (i) % DEPTH : (i) / X##_PLACES)
#define PLACE_OF(X, i) (int)(X##_ALONG_SUM ? (i) / DEPTH : (i) % X##_PLACES)
#define TAP_OF(first, term) ((Index)((Unsigned)(CHANNELS % DEPTH == 0 ? (first) : (first) + (term)) / CHANNELS))

#define STORE_SHARE(X, share, block)                                                             \
  UNROLLED_ON_GPU for (int s = 0; s < SHARE(X); ++s) {                                           \
    const uint i = FIRST_OF(X, s);                                                               \
    if (!IS_IN_BLOCK(X, i)) continue;                                                            \
    UNROLLED for (int e = 0; e < X##_CHUNK; ++e) {                                               \
      block[TERM_OF(X, i) + (X##_ALONG_SUM ? e : 0)][PLACE_OF(X, i) + (X##_ALONG_SUM ? 0 : e)] = \
          VALUE_IN(X, share[s], e);                                                              \
    }                                                                                            \
  }

STAGE {
  // The spare columns spread a transposing store over the banks.
  SHARED Sum a_blocks[BUFFERS][DEPTH][TILE_ROWS + 4];
  SHARED Sum b_blocks[BUFFERS][DEPTH][TILE_COLUMNS + 4];
  OPEN_GROUP;
  const uint pair = (uint)lane / PAIR;
  const int down = (pair / ACROSS * PAIR + (uint)lane % PAIR) * ITEM_ROWS, across = pair % ACROSS * WIDTH;
  Sums sums[ITEM_ROWS][VECTORS];
  UNROLLED for (int i = 0; i < ITEM_ROWS * VECTORS; ++i) sums[i / VECTORS][i % VECTORS] = (Sums)(0);

  Index first = FIRST_TERM(z);
  uint full = 0;
  ROLLED do {
    AChunk a_share[SHARE(A)];
    BChunk b_share[SHARE(B)];
    UNROLLED_ON_GPU for (int s = 0; s < SHARE(A); ++s) {
      const uint i = FIRST_OF(A, s);
      const Index own = row + PLACE_OF(A, i), term = first + TERM_OF(A, i), tap = TAP_OF(first, TERM_OF(A, i));
      const bool present = IS_IN_BLOCK(A, i) & (term < end_term) & (ROWS % TILE_ROWS == 0 || own < ROWS);
      a_share[s] = fetch_a(a, A_AT(z, own, tap) + (term - tap * CHANNELS) * A_CHANNEL, present & A_INSIDE(z, own, tap));
    }
    UNROLLED_ON_GPU for (int s = 0; s < SHARE(B); ++s) {
      const uint i = FIRST_OF(B, s);
      const Index own = column + PLACE_OF(B, i), term = first + TERM_OF(B, i), tap = TAP_OF(first, TERM_OF(B, i));
      const bool present = IS_IN_BLOCK(B, i) & (term < end_term) & (B_COLUMNS % TILE_COLUMNS == 0 || own < B_COLUMNS);
      b_share[s] = fetch_b(b, B_AT(z, 0, tap) + (term - tap * CHANNELS) * B_CHANNEL + B_COLUMN(own), present);
    }
    if (first != FIRST_TERM(z)) {
      UNROLLED_OVER_TERMS for (int term = 0; term < DEPTH; ++term) {
        Sums line[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; ++v) line[v] = LOAD(&b_blocks[full][term][across + v * ACROSS * WIDTH]);
        UNROLLED for (int r = 0; r < ITEM_ROWS; ++r) {
          UNROLLED for (int v = 0; v < VECTORS; ++v) sums[r][v] = a_blocks[full][term][down + r] * line[v] + sums[r][v];
        }
      }
    }
#if BUFFERS == 1
    BARRIER();
#endif
    full = (full + 1) % BUFFERS;
    STORE_SHARE(A, a_share, a_blocks[full])
    STORE_SHARE(B, b_share, b_blocks[full])
    BARRIER();
    first += DEPTH;
  }
  while (first < end_term + DEPTH)
    ;

  Sums results[ITEM_ROWS * VECTORS];  // A copy, so that a rolled loop does not take `sums` out of the registers.
  UNROLLED for (int i = 0; i < ITEM_ROWS * VECTORS; ++i) results[i] = sums[i / VECTORS][i % VECTORS];
  UNROLLED_ON_GPU for (int i = 0; i < ITEM_ROWS * VECTORS; ++i) {
    const Index own_row = row + down + i / VECTORS, own_column = column + across + i % VECTORS * ACROSS * WIDTH;
    if (round >= 0 && (ROWS % TILE_ROWS == 0 || own_row < ROWS) &&
        (COLUMNS % TILE_COLUMNS == 0 || own_column < COLUMNS)) {
      finish(&out, results[i], D_AT(z, own_row, 0), z, own_column);
    }
  }
}
