// Combines the terms of each run. The results of a row's runs lie side by side, for a further stage to combine.

STAGE {
  OPEN_TEAM;
  Real total[WIDTH];
  FOR_LANES total[e] = IDENTITY;
  FOR_OWN_TERMS {
    Real x[WIDTH];
    GET_LANES(1, ROW_1(row) + TERM_1(term), x);
    FOR_LANES total[e] = COMBINE(total[e], x[e]);
  }
  FOLD_AND_SHARE(total, COMBINE);
  if (member == 0 && has_row) {
    FOR_LANES total[e] = FINISH(total[e]);
    PUT_LANES(0, ROW_0(row) + split, total);
  }
}
