// A work-item interpolates one element. Tensors 2 and 3 hold the sources and the weights of engine/resize_taps.h: those
// of axis a start at FIRST_a, and there are TAPS_a for each position.

#define FOR_TAPS(a) UNROLLED for (int tap_##a = 0; tap_##a < TAPS_##a; ++tap_##a)
#define ENTRY(a) (FIRST_##a + POSITION_##a(i) * TAPS_##a + tap_##a)
#define SOURCE(a) ((Index)GET(2, ENTRY(a)) * PITCH_##a)
// A single tap is taken as it is, which keeps the sign of a zero.
#define ADD_TAP(a, sum, x) sum = TAPS_##a == 1 ? (x) : sum + GET(3, ENTRY(a)) * (x)

STAGE {
  OPEN_ELEMENT;
  Real total = 0;
  FOR_TAPS(0) {
    Real plane = 0;
    FOR_TAPS(1) {
      Real line = 0;
      FOR_TAPS(2) {
        const Real x = GET(1, PLACE_1(i) + SOURCE(0) + SOURCE(1) + SOURCE(2));
        ADD_TAP(2, line, x);
      }
      ADD_TAP(1, plane, line);
    }
    ADD_TAP(0, total, plane);
  }
  PUT(0, PLACE_0(i), total);
}
