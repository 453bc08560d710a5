// Sums in which each column has an A of its own: a vector of columns for each of TILE_ROWS rows. With a B this is a
// depthwise convolution. Without, it gathers (im2col, packing) or adds up (col2im, split sums, channel totals).

// The taps come in lines of LINE. Within a line, each row meets the inputs that the next row met SLIDE taps earlier.
#ifndef LINE
#define LINE 1
#define SLIDE 1
#endif

// A work-item may have LINES such strips, one below the other. Its taps then run through all the lines of inputs that
// they meet. Each strip starts and ends DROP taps after the one above it.
#ifndef LINES
#define LINES 1
#define DROP 0
#endif

STAGE {
  OPEN_TENSORS;
  OPEN_ITEM;
  Sums sums[LINES][TILE_ROWS];
  UNROLLED for (int i = 0; i < LINES * TILE_ROWS; ++i) sums[i / TILE_ROWS][i % TILE_ROWS] = (Sums)(0);
  UNROLLED_BY_DEPTH for (Index first = FIRST_TERM(z); first < END_TERM(z); first += LINE) {
    Sums inputs[(TILE_ROWS - 1) * SLIDE + LINE];
    UNROLLED for (int i = 0; i < LINE; ++i) {
      const Index tap = first + i;
      UNROLLED for (int r = 0; r < TILE_ROWS; ++r) {
        if (i < SLIDE || r == TILE_ROWS - 1)
          inputs[r * SLIDE + i] = A_INSIDE(z, row + r, tap) ? gather_a(a + A_AT(z, row + r, tap), column) : (Sums)(0);
      }
      UNROLLED for (int line = 0; line < LINES; ++line) {
        if (LINES > 1 && (first < line * DROP || first >= TERMS - (LINES - 1 - line) * DROP)) continue;
        const Sums weights = HAS_B ? gather_b(b + B_AT(z, 0, tap - line * DROP), column) : (Sums)(1);
        UNROLLED for (int r = 0; r < TILE_ROWS; ++r) {
          // With the store under the condition, LLVM for AMD's GPUs copies the whole array at each branch, and spills.
          Sums sum = sums[line][r];
          if (LINE > 1 || A_INSIDE(z, row + r, tap)) sum = inputs[r * SLIDE + i] * weights + sum;
          sums[line][r] = sum;
        }
      }
    }
  }
  UNROLLED for (int line = 0; line < LINES; ++line) {
    UNROLLED for (int r = 0; r < TILE_ROWS; ++r) {
      if (ROWS % TILE_ROWS == 0 || row + r < ROWS) finish(&out, sums[line][r], D_AT(z, row + r, line), z, column);
    }
  }
}
