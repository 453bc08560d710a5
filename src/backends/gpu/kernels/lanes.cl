// Sums in which each column has an A of its own: a vector of columns for each of TILE_ROWS rows. With a B this is a
// depthwise convolution. Without, it gathers (im2col, packing) or adds up (col2im, split sums, channel totals).

// The taps come in lines of LINE. Within a line, each row meets the inputs that the next row met SLIDE taps earlier.
#ifndef LINE
#define LINE 1
#define SLIDE 1
#endif

STAGE {
  OPEN_TENSORS;
  OPEN_ITEM;
  Sums sums[TILE_ROWS];
  UNROLLED for (int r = 0; r < TILE_ROWS; ++r) sums[r] = (Sums)(0);
  UNROLLED_BY_DEPTH for (Index first = FIRST_TERM(z); first < END_TERM(z); first += LINE) {
    Sums inputs[(TILE_ROWS - 1) * SLIDE + LINE];
    UNROLLED for (int i = 0; i < LINE; ++i) {
      const Index tap = first + i;
      const Sums weights = HAS_B ? gather_b(b + B_AT(z, 0, tap), column) : (Sums)(1);
      UNROLLED for (int r = 0; r < TILE_ROWS; ++r) {
        const bool inside = A_INSIDE(z, row + r, tap);
        if (i < SLIDE || r == TILE_ROWS - 1)
          inputs[r * SLIDE + i] = inside ? gather_a(a + A_AT(z, row + r, tap), column) : (Sums)(0);
        // With the store under the condition, LLVM for AMD's GPUs copies the whole array at each branch, and spills.
        Sums sum = sums[r];
        if (inside || LINE > 1) sum = inputs[r * SLIDE + i] * weights + sum;
        sums[r] = sum;
      }
    }
  }
  UNROLLED for (int r = 0; r < TILE_ROWS; ++r) {
    if (ROWS % TILE_ROWS == 0 || row + r < ROWS) finish(&out, sums[r], D_AT(z, row + r, 0), z, column);
  }
}
