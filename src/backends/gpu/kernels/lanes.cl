// Sums in which each column has an A of its own: a vector of columns for each of TILE_ROWS rows. With a B this is a
// depthwise convolution. Without, it gathers (im2col, packing) or adds up (col2im, split sums, channel totals).
STAGE {
  OPEN_TENSORS;
  OPEN_ITEM;
  Sums sums[TILE_ROWS];
  UNROLLED for (int r = 0; r < TILE_ROWS; ++r) sums[r] = (Sums)(0);
  // Unrolled, neighbouring rows meet the same inputs at different taps, and the compiler loads each once.
  UNROLLED_BY_DEPTH for (Index tap = FIRST_TERM(z); tap < END_TERM(z); ++tap) {
    const Sums weights = HAS_B ? gather_b(b + B_AT(z, 0, tap), column) : (Sums)(1);
    UNROLLED for (int r = 0; r < TILE_ROWS; ++r) {
      // With the store under the condition, LLVM for AMD's GPUs copies the whole array at each branch, and spills.
      Sums sum = sums[r];
      if (A_INSIDE(z, row + r, tap)) sum = gather_a(a + A_AT(z, row + r, tap), column) * weights + sum;
      sums[r] = sum;
    }
  }
  UNROLLED for (int r = 0; r < TILE_ROWS; ++r) {
    if (ROWS % TILE_ROWS == 0 || row + r < ROWS) finish(&out, sums[r], D_AT(z, row + r, 0), z, column);
  }
}
