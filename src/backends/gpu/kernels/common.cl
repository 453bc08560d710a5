// What the kernels of problems share: their parameters, reading and writing vectors, and the epilogue.
//
// A kernel is compiled for one nest of loops (nest.h), which reaches it as macros (macros.h):
//
//   D[z, row, column] = sum over taps and channels of A[z, row, tap, channel, column] * B[z, tap, channel, column]
//
// Operand X has an element at X_AT(z, row, tap) + channel * X_CHANNEL + X_COLUMN(column), if X_INSIDE(z, row, tap).
// Sums are kept as `Sum`, and the epilogue works in `Real`.

// A CPU gains nothing from a copy of the epilogue for each sum, and is slow to compile them.
#if ON_CPU
#define UNROLLED_ON_GPU ROLLED
#else
#define UNROLLED_ON_GPU UNROLLED
#endif
#define TERMS ((Index)TAPS * CHANNELS)

typedef VECTOR(Sum) Sums;
typedef VECTOR(Real) Reals;

// ---- Vectors in each kind of storage, at an address that is a multiple of `bytes`

#define READS_plain LOAD_ALIGNED
#define READS_half load_halves
#define READS_bfloat load_bfloats
#define WRITES_plain(values, to, bytes) STORE_ALIGNED(CONVERT(D_TYPE, values), to, bytes)
#define WRITES_half(values, to, bytes) store_halves(CONVERT(float, values), to, bytes)
#define WRITES_bfloat(values, to, bytes) store_bfloats(CONVERT(float, values), to, bytes)

// ---- Vectors of columns, which start at a multiple of WIDTH

#define IS_WHOLE(X, column) (X##_ADJACENT && (X##_COLUMNS % WIDTH == 0 || (column) + WIDTH <= X##_COLUMNS))

// Lanes beyond the last column repeat it.
#define DEFINE_GATHER(name, T, X)                                                                               \
  INLINE VECTOR(T) name(GLOBAL const X##_TYPE* from, Index column) {                                            \
    if (IS_WHOLE(X, column))                                                                                    \
      return CONVERT(T, JOIN(READS_, X##_KIND)(from + X##_COLUMN(column), X##_VECTOR_ALIGNMENT)) - (T)X##_ZERO; \
    T lanes[WIDTH];                                                                                             \
    UNROLLED_ON_GPU for (int i = 0; i < WIDTH; ++i) {                                                           \
      const Index own = X##_COLUMNS % WIDTH == 0 ? column + i : SMALLER(column + i, X##_COLUMNS - 1);           \
      lanes[i] = (T)JOIN(READ_, X##_KIND)(from + X##_COLUMN(own)) - (T)X##_ZERO;                                \
    }                                                                                                           \
    return LOAD(lanes);                                                                                         \
  }

#define DEFINE_SCATTER(name, TYPE, WRITE, WRITES)                             \
  INLINE void name(Reals values, GLOBAL TYPE* to, Index column) {             \
    Real lanes[WIDTH];                                                        \
    STORE(values, lanes);                                                     \
    if (IS_WHOLE(D, column)) {                                                \
      WRITES(values, to + D_COLUMN(column), D_VECTOR_ALIGNMENT);              \
      return;                                                                 \
    }                                                                         \
    UNROLLED_ON_GPU for (int i = 0; i < WIDTH; ++i) {                         \
      if (column + i < D_COLUMNS) WRITE(lanes[i], to + D_COLUMN(column + i)); \
    }                                                                         \
  }

DEFINE_GATHER(gather_a, Sum, A)
DEFINE_GATHER(gather_b, Sum, B)
DEFINE_GATHER(gather_c, Real, D)
DEFINE_GATHER(gather_vector, Real, BIAS)
DEFINE_SCATTER(scatter_d, D_TYPE, JOIN(WRITE_, D_KIND), JOIN(WRITES_, D_KIND))
#define WRITE_float(value, to) (*(to) = (float)(value))
#define WRITES_float(values, to, bytes) \
  STORE_ALIGNED(CONVERT(float, values), to, SMALLER(bytes / sizeof(D_TYPE) * 4, 16))
DEFINE_SCATTER(scatter_floats, float, WRITE_float, WRITES_float)

// ---- A product's chunks (chunks.h). They are converted only when they are used, so that nothing waits for a load
// early.

#define VALUE_plain(element) (element)
#define VALUE_half float_of_half
#define VALUE_bfloat float_of_bfloat
#define VALUE_IN(X, chunk, e) ((Sum)JOIN(VALUE_, X##_KIND)(((const X##_TYPE*)&(chunk))[e]) - (Sum)X##_ZERO)

// A chunk that is not present has the value 0.
#define DEFINE_FETCH(name, Chunk, X)                                       \
  typedef CHUNK(X##_TYPE, X##_CHUNK) Chunk;                                \
  INLINE Chunk name(GLOBAL const X##_TYPE* from, Index at, bool present) { \
    Chunk chunk = (Chunk)((X##_TYPE)X##_ZERO);                             \
    if (present) chunk = *(GLOBAL const Chunk*)(from + at);                \
    return chunk;                                                          \
  }

#ifdef A_CHUNK
DEFINE_FETCH(fetch_a, AChunk, A)
DEFINE_FETCH(fetch_b, BChunk, B)
#endif

// ---- The epilogue. ACTIVATE applies formulas of graph/pointwise_table.h. NaN becomes 0 in an integer.

#define SATURATE(z) ((z) != (z) ? (Real)0 : (z) < D_LOWEST ? D_LOWEST : (z) > D_HIGHEST ? D_HIGHEST : rint(z))
#define QUANTIZE(z) (rint((z)*OUT_SCALE) + (Real)D_ZERO)

typedef struct {
  GLOBAL const D_TYPE* c;
  GLOBAL D_TYPE* d;
  GLOBAL const BIAS_TYPE* bias;
  GLOBAL const BIAS_TYPE* scale;
  GLOBAL D_TYPE* pre_act;
  GLOBAL float* unrounded;  // act(Z) in D's layout, for the stages that add it up.
} Output;

INLINE void write_rounded(Reals values, GLOBAL D_TYPE* to, Index column) {
#if ROUNDS_TO_INTEGER
  values = LANEWISE(SATURATE, values);
#endif
  scatter_d(values, to, column);
}

// Z, of which the result is the activation. The last three count only if the problem has them.
INLINE Reals before_activation(Sums sums, Reals scale, Reals c, Reals bias) {
  Reals values = CONVERT(Real, CONVERT(SignedSum, sums));
#if HAS_SCALE
  values = values * scale;
#endif
  values = values * ALPHA;
#if HAS_C
  values = values + c * BETA;
#endif
#if HAS_BIAS
  values = values + bias;
#endif
  return values;
}

// `at` is D_AT() of the row.
INLINE void finish(const Output* out, Sums sums, Index at, Index z, Index column) {
  Reals values = before_activation(sums, HAS_SCALE ? gather_vector(out->scale + BIAS_AT(z, 0, 0), column) : (Reals)(1),
                                   HAS_C ? gather_c(out->c + at, column) : (Reals)(0),
                                   HAS_BIAS ? gather_vector(out->bias + BIAS_AT(z, 0, 0), column) : (Reals)(0));
#if HAS_PRE_ACT
  write_rounded(values, out->pre_act + at, column);
#endif
  ACTIVATE(values);
#if HAS_UNROUNDED
  scatter_floats(values, out->unrounded + at, column);
#endif
#if ROUNDS_TO_INTEGER
  values = LANEWISE(QUANTIZE, values);
#endif
  write_rounded(values, out->d + at, column);
}

// ---- The kernel's head. Each tensor is a buffer and an offset in bytes.

#define STAGE_PARAMETERS                                                                                              \
  GLOBAL uchar *RESTRICT a_buffer, ulong a_offset, GLOBAL uchar *RESTRICT b_buffer, ulong b_offset,                   \
      GLOBAL uchar *c_buffer, ulong c_offset, GLOBAL uchar *d_buffer, ulong d_offset,                                 \
      GLOBAL uchar *RESTRICT bias_buffer, ulong bias_offset, GLOBAL uchar *RESTRICT scale_buffer, ulong scale_offset, \
      GLOBAL uchar *pre_act_buffer, ulong pre_act_offset, GLOBAL uchar *unrounded_buffer, ulong unrounded_offset,     \
      GLOBAL uchar *x_buffer, ulong x_offset, int round
#define STAGE KERNEL void NAME(STAGE_PARAMETERS)

#define TENSOR(name, TYPE) ((GLOBAL TYPE*)(name##_buffer + name##_offset))

#define NAME_TENSORS                                                                              \
  GLOBAL const A_TYPE* const a = TENSOR(a, A_TYPE);                                               \
  GLOBAL const B_TYPE* const b = TENSOR(b, B_TYPE);                                               \
  const Output out = {TENSOR(c, D_TYPE),        TENSOR(d, D_TYPE),       TENSOR(bias, BIAS_TYPE), \
                      TENSOR(scale, BIAS_TYPE), TENSOR(pre_act, D_TYPE), TENSOR(unrounded, float)}

// A negative round does nothing. It makes a driver finish compiling before the first real launch.
#define OPEN_TENSORS       \
  AWAIT_EARLIER_KERNELS(); \
  if (round < 0) return;   \
  NAME_TENSORS

// For kernels with barriers, which PoCL can miscompile if a return comes before them. In a negative round they have no
// terms, and must write nothing.
#define OPEN_GROUP                                                                                      \
  AWAIT_EARLIER_KERNELS();                                                                              \
  NAME_TENSORS;                                                                                         \
  const int lane = LANE;                                                                                \
  const Index column = (Index)GROUP(0) * TILE_COLUMNS, row = (Index)GROUP(1) * TILE_ROWS, z = GROUP(2); \
  const Index end_term = round < 0 ? 0 : END_TERM(z)

// Work-items that stand in one line count through SPAN_0 places on the first axis, and SPAN_1 on the second.
#ifdef SPAN_0
#define PLACE(axis)                                    \
  ((axis) == 0   ? (Unsigned)ITEM(0) % SPAN_0          \
   : (axis) == 1 ? (Unsigned)ITEM(0) / SPAN_0 % SPAN_1 \
                 : (Unsigned)ITEM(0) / SPAN_0 / SPAN_1)
#else
#define PLACE ITEM
#endif

// For kernels with any local size. The range is rounded up to whole work-groups.
#define OPEN_ITEM                                                                                               \
  if (ITEM(0) >= RANGE_0 || ITEM(1) >= RANGE_1 || ITEM(2) >= RANGE_2) return;                                   \
  const Index column = (Index)PLACE(ROWS_FIRST) * TILE_COLUMNS, row = (Index)PLACE(1 - ROWS_FIRST) * TILE_ROWS, \
              z = PLACE(2)

// A split sum gives each z a run of its terms: whole taps, unless there is only one.
#define FIRST_TERM(z) ((z) % SPLITS * RUN)
#define END_TERM(z) (SPLITS == 1 ? TERMS : SMALLER(FIRST_TERM(z) + RUN, TERMS))
