// A work-item pools one window of a vector of channels. Images have three axes, of which the leading ones may have a
// size of 1.

// How many taps of a window that begins at `start` lie before `position`.
INLINE Index taps_before(Index position, Index start, Index dilation, Index filter) {
  return position <= start ? 0 : SMALLER((position - start + dilation - 1) / dilation, filter);
}

// The taps from first_a to end_a lie in the image, and taps_a are those by which an average divides.
#define OPEN_AXIS(a)                                                                \
  const Index start_##a = POSITION_##a(i) * STRIDE_##a - PAD_##a;                   \
  const Index first_##a = taps_before(0, start_##a, DILATION_##a, FILTER_##a);      \
  const Index end_##a = taps_before(SIZE_##a, start_##a, DILATION_##a, FILTER_##a); \
  const Real taps_##a =                                                             \
      (Real)(COUNT_PAD ? taps_before(PADDED_END_##a, start_##a, DILATION_##a, FILTER_##a) : end_##a - first_##a)
#define FOR_TAPS(a) for (Index tap_##a = first_##a; tap_##a < end_##a; ++tap_##a)
#define TAP(a) ((start_##a + tap_##a * DILATION_##a) * PITCH_##a)

STAGE {
  OPEN_ELEMENT;
  OPEN_AXIS(0);
  OPEN_AXIS(1);
  OPEN_AXIS(2);
  // Each line and plane has a sum of its own, which keeps the rounding errors of a large window small.
  Real total[WIDTH], plane[WIDTH], line[WIDTH], x[WIDTH];
  FOR_LANES total[e] = IDENTITY;
  FOR_TAPS(0) {
    FOR_LANES plane[e] = IDENTITY;
    FOR_TAPS(1) {
      FOR_LANES line[e] = IDENTITY;
      FOR_TAPS(2) {
        GET_LANES(1, PLACE_1(i) + TAP(0) + TAP(1) + TAP(2), x);
        FOR_LANES line[e] = COMBINE(line[e], x[e]);
      }
      FOR_LANES plane[e] = COMBINE(plane[e], line[e]);
    }
    FOR_LANES total[e] = COMBINE(total[e], plane[e]);
  }
  const Real taps = taps_0 * taps_1 * taps_2;
  FOR_LANES total[e] = IS_AVERAGE && taps > 0 ? total[e] / taps : total[e];
  PUT_LANES(0, PLACE_0(i), total);
}
