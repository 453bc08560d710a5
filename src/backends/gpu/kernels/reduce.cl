// Combines the terms of each run. The results of a row's runs lie side by side, for a further stage to combine.

STAGE {
  OPEN_TEAM;
  Real total = IDENTITY;
  FOR_OWN_TERMS {
    const Real x = GET(1, ROW_1(row) + TERM_1(term));
    total = COMBINE(total, x);
  }
  SHARE(total, COMBINE);
  if (member == 0 && has_row) PUT(0, ROW_0(row) + split, FINISH(total));
}
