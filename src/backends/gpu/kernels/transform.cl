// One of Winograd's three transforms, M A M', of a square of A for a vector of columns. M is FROM wide and TO high.
// The taps of A and of D number the cells of their squares.

#ifdef DIRECT_TAPS
// The transforms spread a NaN over a whole tile, turn an infinity into NaN, and can overflow where no sum does. So the
// output transform works out a tile that is not finite by the textbook, from the inputs X and the weights W.
DEFINE_GATHER(gather_w, Sum, W)

INLINE bool all_finite(const Sums* cells) {
  Sums marks = (Sums)(0);
  UNROLLED for (int i = 0; i < TO * TO; ++i) marks = marks + cells[i] * (Sum)0;
  Sum lanes[WIDTH], mark = 0;
  STORE(marks, lanes);
  UNROLLED for (int i = 0; i < WIDTH; ++i) mark += lanes[i];
  return mark == mark;
}

INLINE Sums direct_sums(GLOBAL const X_TYPE* x, GLOBAL const W_TYPE* w, Index z, Index row, int cell, Index column,
                        int round) {
  Sums sums = (Sums)(0);
  ROLLED for (int tap = cell * DIRECT_TAPS; tap < (cell + 1) * DIRECT_TAPS; ++tap) {
    if (!X_INSIDE(z, row, tap)) continue;
    ROLLED for (Index channel = 0; channel < DIRECT_CHANNELS; ++channel) {
      const Sum factor = (Sum)JOIN(READ_, X_KIND)(x + X_AT(z, row, tap) + channel * X_CHANNEL) - (Sum)X_ZERO;
      sums = factor * gather_w(w + W_AT(z, row, tap) + channel * W_CHANNEL, column) + sums;
    }
  }
  return sums;
}
#endif

STAGE {
  OPEN_TENSORS;
  OPEN_ITEM;
  const float matrix[TO][FROM] = MATRIX;
  Sums lines[FROM][TO];
  UNROLLED for (int y = 0; y < FROM; ++y) {
    UNROLLED for (int j = 0; j < TO; ++j) lines[y][j] = (Sums)(-0.0f);  // Adding to this costs nothing.
    UNROLLED for (int x = 0; x < FROM; ++x) {
      const int tap = y * FROM + x;
      const Sums cell = A_INSIDE(z, row, tap) ? gather_a(a + A_AT(z, row, tap), column) : (Sums)(0);
      UNROLLED for (int j = 0; j < TO; ++j) {
        if (matrix[j][x] != 0) lines[y][j] = matrix[j][x] * cell + lines[y][j];
      }
    }
  }
  Sums cells[TO * TO];
  UNROLLED for (int tap = 0; tap < TO * TO; ++tap) {
    cells[tap] = (Sums)(-0.0f);
    UNROLLED for (int y = 0; y < FROM; ++y) {
      if (matrix[tap / TO][y] != 0) cells[tap] = matrix[tap / TO][y] * lines[y][tap % TO] + cells[tap];
    }
  }
#ifdef DIRECT_TAPS
  if (!all_finite(cells)) {
    ROLLED for (int tap = 0; tap < TO * TO; ++tap) {
      if (!D_INSIDE(z, row, tap)) continue;
      const Sums sums = direct_sums(TENSOR(x, X_TYPE), TENSOR(b, W_TYPE), z, row, tap, column, round);
      finish(&out, sums, D_AT(z, row, tap), z, column);
    }
    return;
  }
#endif
  UNROLLED_ON_GPU for (int tap = 0; tap < TO * TO; ++tap) {
    if (D_INSIDE(z, row, tap)) finish(&out, cells[tap], D_AT(z, row, tap), z, column);
  }
}
