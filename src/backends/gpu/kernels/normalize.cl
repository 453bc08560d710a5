// Softmax and norms. Tensor 1 is x, 2 the scale and 3 the bias.
//
// A row's statistics are a centre, and sums over the terms less that centre: of their exponentials in a softmax, and
// otherwise of themselves and of their squares. The centre is the maximum, the mean as it was rounded, or 0. A row that
// is split takes two stages. The first MEASURES each run into tensor 4, and the second merges those and WRITES.

// A member with few terms reads them once, into HELD vectors. If that is 0, each pass over them must FETCH them anew.
#if HELD > 0
#define FOR_TURNS UNROLLED for (Index turn = 0, term = first_term + member; turn < HELD; ++turn, term += TEAM)
#define PASS FOR_TURNS if (term < end_term)
#define FETCH
#define X held[turn][e]
#else
#define PASS FOR_OWN_TERMS
#define FETCH GET_LANES(1, ROW_1(row) + TERM_1(term), held[0])
#define X held[0][e]
#endif
#define HOLDS_EXPONENTIALS (HELD > 0 && MEASURES && !IS_LOG)

#define STATISTIC(split, which) (((row * OWN_ROWS + e % OWN_ROWS) * SPLITS + (split)) * 3 + (which))
#define ELEMENTS_OF(terms) ((Real)((Index)(terms) * (WIDTH / OWN_ROWS)))
#define ELEMENTS_IN(split) ELEMENTS_OF(SMALLER(((split) + 1) * RUN, (Index)TERMS) - (split)*RUN)
#define FOR_OWN_RUNS \
  for (Index run = member; run < (has_row ? SPLITS : 0); run += TEAM) FOR_LANES
#define PLUS(a, b) ((a) + (b))
// A run with nothing but minus infinity adds 0 to its row's sum, not NaN.
#define FINITE(centre) ((centre) == LOWEST ? (Real)0 : (centre))
#if MEASURES
#define TOTAL FOLD_AND_SHARE
#else
#define TOTAL SHARE
#endif

STAGE {
  OPEN_TEAM;
  Real held[HELD > 0 ? HELD : 1][WIDTH], centre[WIDTH], sum[WIDTH], squares[WIDTH];
  FOR_LANES centre[e] = IS_SOFTMAX ? LOWEST : (Real)0, sum[e] = 0, squares[e] = 0;
#if HELD > 0
  // A turn beyond the run reads the member's first term again, so that no branch keeps the loads from overlapping.
  if (first_term + member < end_term) {
    FOR_TURNS GET_LANES(1, ROW_1(row) + TERM_1(term < end_term ? term : first_term + member), held[turn]);
  }
#endif

#if MEASURES && IS_SOFTMAX
  PASS {
    FETCH;
    FOR_LANES centre[e] = LARGER(centre[e], X);
  }
  TOTAL(centre, LARGER);
  PASS {
    FETCH;
    FOR_LANES {
      const Real exponential = exp(X - FINITE(centre[e]));
      sum[e] += exponential;
      if (HOLDS_EXPONENTIALS) X = exponential;
    }
  }
#elif MEASURES
#if IS_CENTRED
  PASS {
    FETCH;
    FOR_LANES centre[e] += X;
  }
  TOTAL(centre, PLUS);
  FOR_LANES centre[e] /= ELEMENTS_IN(split);
#endif
  PASS {
    FETCH;
    FOR_LANES {
      const Real distance = X - centre[e];
      sum[e] += distance, squares[e] += distance * distance;
    }
  }
#elif IS_SOFTMAX
  FOR_OWN_RUNS {
    const Real x = GET(4, STATISTIC(run, 0));
    centre[e] = LARGER(centre[e], x);
  }
  TOTAL(centre, LARGER);
  FOR_OWN_RUNS sum[e] += GET(4, STATISTIC(run, 1)) * exp(GET(4, STATISTIC(run, 0)) - FINITE(centre[e]));
#else
#if IS_CENTRED
  FOR_OWN_RUNS centre[e] += GET(4, STATISTIC(run, 0)) * (ELEMENTS_IN(run) / ELEMENTS_OF(TERMS));
  TOTAL(centre, PLUS);
#endif
  FOR_OWN_RUNS {
    const Real shift = GET(4, STATISTIC(run, 0)) - centre[e], own = IS_CENTRED ? GET(4, STATISTIC(run, 1)) : (Real)0;
    const Real shifted = own + ELEMENTS_IN(run) * shift;
    sum[e] += shifted, squares[e] += GET(4, STATISTIC(run, 2)) + (own + shifted) * shift;
  }
#endif
#if IS_SOFTMAX || IS_CENTRED
  TOTAL(sum, PLUS);
#endif
#if !IS_SOFTMAX
  TOTAL(squares, PLUS);
#endif

#if !WRITES
  if (member == 0 && has_row) {
    FOR_OWN_ROWS {
      PUT(4, STATISTIC(split, 0), centre[e]);
      PUT(4, STATISTIC(split, 1), sum[e]);
      PUT(4, STATISTIC(split, 2), squares[e]);
    }
  }
#else
  Real rest[WIDTH], factor[WIDTH];
  FOR_LANES {
#if IS_LOG
    rest[e] = log(sum[e]), factor[e] = 1;
#elif IS_SOFTMAX
    factor[e] = 1 / sum[e];
#else
    // What the centre lacks of the true mean is subtracted apart, as adding it to the centre would round it away.
    rest[e] = IS_CENTRED ? sum[e] / ELEMENTS_OF(TERMS) : (Real)0;
    const Real variance = squares[e] / ELEMENTS_OF(TERMS) - rest[e] * rest[e];
    factor[e] = 1 / sqrt((variance < 0 ? (Real)0 : variance) + EPSILON);
#endif
  }
  PASS {
    Real y[WIDTH], given[WIDTH];
    FETCH;
#if IS_SOFTMAX && !IS_LOG
    FOR_LANES y[e] = (HOLDS_EXPONENTIALS ? X : exp(X - centre[e])) * factor[e];
#else
    FOR_LANES y[e] = (X - centre[e] - rest[e]) * factor[e];
#endif
#if HAS_SCALE
    GET_LANES(2, ROW_2(row) + TERM_2(term), given);
    FOR_LANES y[e] *= given[e];
#endif
#if HAS_BIAS
    GET_LANES(3, ROW_3(row) + TERM_3(term), given);
    FOR_LANES y[e] += given[e];
#endif
    FOR_LANES y[e] = ACTIVATED(y[e]);
    PUT_LANES(0, ROW_0(row) + TERM_0(term), y);
  }
#endif
}
