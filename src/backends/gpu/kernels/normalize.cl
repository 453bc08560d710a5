// Softmax and norms. Tensor 1 is x, 2 the scale and 3 the bias.
//
// A row's statistics are a centre, and sums over the terms less that centre: of their exponentials in a softmax, and
// otherwise of themselves and of their squares. The centre is the maximum, the mean as it was rounded, or 0. A row that
// is split takes two stages. The first MEASURES each run into tensor 4, and the second merges those and WRITES.

#define X(term) GET(1, ROW_1(row) + TERM_1(term))
#define STATISTIC(split, which) ((row * SPLITS + (split)) * 3 + (which))
#define TERMS_IN(split) ((Real)(SMALLER(((split) + 1) * RUN, (Index)TERMS) - (split)*RUN))
#define FOR_OWN_RUNS for (Index run = member; run < (has_row ? SPLITS : 0); run += TEAM)
#define PLUS(a, b) ((a) + (b))
// A run with nothing but minus infinity adds 0 to its row's sum, not NaN.
#define FINITE(centre) ((centre) == LOWEST ? (Real)0 : (centre))

STAGE {
  OPEN_TEAM;
  Real centre = IS_SOFTMAX ? LOWEST : (Real)0, sum = 0, squares = 0;
#if MEASURES && IS_SOFTMAX
  FOR_OWN_TERMS {
    const Real x = X(term);
    centre = LARGER(centre, x);
  }
  SHARE(centre, LARGER);
  FOR_OWN_TERMS sum += exp(X(term) - FINITE(centre));
#elif MEASURES
#if IS_CENTRED
  FOR_OWN_TERMS centre += X(term);
  SHARE(centre, PLUS);
  centre /= TERMS_IN(split);
#endif
  FOR_OWN_TERMS {
    const Real distance = X(term) - centre;
    sum += distance, squares += distance * distance;
  }
#elif IS_SOFTMAX
  FOR_OWN_RUNS {
    const Real x = GET(4, STATISTIC(run, 0));
    centre = LARGER(centre, x);
  }
  SHARE(centre, LARGER);
  FOR_OWN_RUNS sum += GET(4, STATISTIC(run, 1)) * exp(GET(4, STATISTIC(run, 0)) - FINITE(centre));
#else
#if IS_CENTRED
  FOR_OWN_RUNS centre += GET(4, STATISTIC(run, 0)) * (TERMS_IN(run) / (Real)TERMS);
  SHARE(centre, PLUS);
#endif
  FOR_OWN_RUNS {
    const Real shift = GET(4, STATISTIC(run, 0)) - centre, own = IS_CENTRED ? GET(4, STATISTIC(run, 1)) : (Real)0;
    const Real shifted = own + TERMS_IN(run) * shift;
    sum += shifted, squares += GET(4, STATISTIC(run, 2)) + (own + shifted) * shift;
  }
#endif
#if IS_SOFTMAX || IS_CENTRED
  SHARE(sum, PLUS);
#endif
#if !IS_SOFTMAX
  SHARE(squares, PLUS);
#endif

#if !WRITES
  if (member == 0 && has_row) {
    PUT(4, STATISTIC(split, 0), centre);
    PUT(4, STATISTIC(split, 1), sum);
    PUT(4, STATISTIC(split, 2), squares);
  }
#else
#if IS_LOG
  const Real rest = log(sum), factor = 1;
#elif IS_SOFTMAX
  const Real factor = 1 / sum;
#else
  // What the centre lacks of the true mean is subtracted apart, as adding it to the centre would round it away.
  const Real rest = IS_CENTRED ? sum / (Real)TERMS : (Real)0, variance = squares / (Real)TERMS - rest * rest;
  const Real factor = 1 / sqrt((variance < 0 ? (Real)0 : variance) + EPSILON);
#endif
  FOR_OWN_TERMS {
#if IS_SOFTMAX && !IS_LOG
    Real y = exp(X(term) - centre) * factor;
#else
    Real y = (X(term) - centre - rest) * factor;
#endif
#if HAS_SCALE
    y *= GET(2, ROW_2(row) + TERM_2(term));
#endif
#if HAS_BIAS
    y += GET(3, ROW_3(row) + TERM_3(term));
#endif
    PUT(0, ROW_0(row) + TERM_0(term), ACTIVATED(y));
  }
#endif
}
