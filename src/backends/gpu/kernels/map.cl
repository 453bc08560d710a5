// A pointwise program. A work-item takes EACH vectors. It reads all their inputs first, so that the loads overlap even
// though the output may be one of the inputs.

#if HAS_DOUBLES
// Rounds to odd, after which a rounding to 16 bits gives what it would have given from the double.
INLINE float odd_float(double value) {
  const float nearest = (float)value;
  if ((double)nearest == value || value != value) return nearest;
  return as_float((as_uint(nearest) - (fabs((double)nearest) > fabs(value) ? 1U : 0U)) | 1U);
}
#endif

typedef struct {
  INPUT_FIELDS
} Inputs;

STAGE {
  AWAIT_EARLIER_KERNELS();
  if (round < 0) return;
  const Index first = (Index)GROUP(0) * (ITEMS * EACH) + (Index)LANE;
  Inputs inputs[EACH];
  UNROLLED for (int k = 0; k < EACH; ++k) {
    const Index i = first + k * ITEMS;
    if (INSIDE(i)) {
      READ_INPUTS(inputs[k], i)
    }
  }
  UNROLLED for (int k = 0; k < EACH; ++k) {
    const Index i = first + k * ITEMS;
    if (INSIDE(i)) {
      VALUE_0 results[WIDTH];
      FOR_LANES {
        COMPUTE(inputs[k], e)
        results[e] = RESULT;
      }
      PUT_LANES(0, PLACE_0(i), results);
    }
  }
}
