// A work-item interpolates a vector of channels. Tensors 2 and 3 hold the sources and the weights of
// engine/resize_taps.h: those of axis a start at FIRST_a, and there are TAPS_a for each position.

#define FOR_TAPS(a) UNROLLED for (int tap_##a = 0; tap_##a < TAPS_##a; ++tap_##a)
#define ENTRY(a) (FIRST_##a + POSITION_##a(i) * TAPS_##a + tap_##a)
#define SOURCE(a) ((Index)GET(2, ENTRY(a)) * PITCH_##a)
// A single tap is taken as it is, which keeps the sign of a zero.
#define ADD_TAP(a, sum, x) \
  FOR_LANES sum[e] = TAPS_##a == 1 ? x[e] : (tap_##a == 0 ? (Real)0 : sum[e]) + GET(3, ENTRY(a)) * x[e]

STAGE {
  OPEN_ELEMENT;
  Real total[WIDTH], plane[WIDTH], line[WIDTH], x[WIDTH];
  FOR_TAPS(0) {
    FOR_TAPS(1) {
      FOR_TAPS(2) {
        GET_LANES(1, PLACE_1(i) + SOURCE(0) + SOURCE(1) + SOURCE(2), x);
        ADD_TAP(2, line, x);
      }
      ADD_TAP(1, plane, line);
    }
    ADD_TAP(0, total, plane);
  }
  PUT_LANES(0, PLACE_0(i), total);
}
