// What the kernels of a graph's primitives share. Each runs as a line of work-groups of ITEMS work-items.

// ---- The kernel's head. Tensor k has elements of TYPE_k, in storage of KIND_k, which are held as VALUE_k. Tensor 0 is
// the output.

#define PARAMETERS(k) GLOBAL uchar *buffer_##k, ulong offset_##k
#define STAGE                                                                                                \
  KERNEL void NAME(PARAMETERS(0), PARAMETERS(1), PARAMETERS(2), PARAMETERS(3), PARAMETERS(4), PARAMETERS(5), \
                   PARAMETERS(6), PARAMETERS(7), PARAMETERS(8), int round)

#define ELEMENT(k, place) ((GLOBAL TYPE_##k*)(buffer_##k + offset_##k) + (place))
#define GET(k, place) JOIN(READ_, KIND_##k)(ELEMENT(k, place))
#define PUT(k, place, value) JOIN(WRITE_, KIND_##k)(value, ELEMENT(k, place))

// A negative round does nothing. It makes a driver finish compiling before the first real launch.
#define OPEN_ELEMENT                                     \
  AWAIT_EARLIER_KERNELS();                               \
  const Index i = (Index)GROUP(0) * ITEMS + (Index)LANE; \
  if (round < 0 || i >= COUNT) return

// ---- Vectors. A work-item takes WIDTH elements at once, as an array of lanes, and all indices count such vectors. In
// tensor k the lanes lie STEP_k elements apart. If that is 1, a vector's address is a multiple of ALIGNMENT_k bytes.

#define FOR_LANES UNROLLED for (int e = 0; e < WIDTH; ++e)

#define GETS_plain LOAD_ALIGNED
#define GETS_half load_halves
#define GETS_bfloat load_bfloats
#define GETS_truth LOAD_ALIGNED
#define PUTS_plain(TYPE, values, to, bytes) STORE_ALIGNED(CONVERT(TYPE, values), to, bytes)
#define PUTS_half(TYPE, values, to, bytes) store_halves(CONVERT(float, values), to, bytes)
#define PUTS_bfloat(TYPE, values, to, bytes) store_bfloats(CONVERT(float, values), to, bytes)
#define PUTS_truth PUTS_plain

#define GET_LANES(k, place, lanes)                                                                   \
  do {                                                                                               \
    GLOBAL const TYPE_##k* const from = ELEMENT(k, place);                                           \
    if (STEP_##k == 1) STORE(CONVERT(VALUE_##k, JOIN(GETS_, KIND_##k)(from, ALIGNMENT_##k)), lanes); \
    if (STEP_##k != 1) FOR_LANES lanes[e] = JOIN(READ_, KIND_##k)(from + (Index)e * STEP_##k);       \
    if (IS_TRUTH_##k) FOR_LANES lanes[e] = lanes[e] != 0;                                            \
  } while (0)

// With a step of 0 the lanes are equal, and one is written.
#define PUT_LANES(k, place, lanes)                                                                            \
  do {                                                                                                        \
    GLOBAL TYPE_##k* const to = ELEMENT(k, place);                                                            \
    if (IS_TRUTH_##k) FOR_LANES lanes[e] = lanes[e] != 0;                                                     \
    if (STEP_##k == 1) JOIN(PUTS_, KIND_##k)(TYPE_##k, LOAD(lanes), to, ALIGNMENT_##k);                       \
    if (STEP_##k == 0) JOIN(WRITE_, KIND_##k)(lanes[0], to);                                                  \
    if (STEP_##k != 0 && STEP_##k != 1) FOR_LANES JOIN(WRITE_, KIND_##k)(lanes[e], to + (Index)e * STEP_##k); \
  } while (0)

// ---- Teams. Each of ROWS rows has TERMS terms, which are cut into SPLITS runs. The TEAM members of a team take the
// terms of one run in turn. Neighbouring work-items are members of one team, or with INTERLEAVED of neighbouring teams.
// The lanes of a vector likewise belong to one row, or with INTERLEAVED to neighbouring rows.

#define TEAMS (ITEMS / TEAM)
#define MEMBER_STEP (INTERLEAVED ? TEAMS : 1)
#define OWN_ROWS (INTERLEAVED ? WIDTH : 1)
#define FOR_OWN_ROWS UNROLLED for (int e = 0; e < OWN_ROWS; ++e)

// A team without a row has no terms, but must still reach every barrier.
#define OPEN_TEAM                                                                                    \
  AWAIT_EARLIER_KERNELS();                                                                           \
  SHARED Real parts[OWN_ROWS][ITEMS];                                                                \
  const int lane = LANE, member = lane / MEMBER_STEP % TEAM;                                         \
  const Index split = (Index)(GROUP(0) % SPLITS);                                                    \
  const Index row = (Index)(GROUP(0) / SPLITS) * TEAMS + (INTERLEAVED ? lane % TEAMS : lane / TEAM); \
  const bool has_row = round >= 0 && row < ROWS;                                                     \
  const Index first_term = split * RUN, end_term = has_row ? SMALLER(first_term + RUN, (Index)TERMS) : 0

#define FOR_OWN_TERMS for (Index term = first_term + member; term < end_term; term += TEAM)

// Combines the members' values for each row in a tree, and gives each lane of each member the result of its row.
#if TEAM == 1
#define SHARE(values, COMBINE) FOR_LANES values[e] = values[e % OWN_ROWS]
#else
#define SHARE(values, COMBINE)                                                         \
  FOR_OWN_ROWS parts[e][lane] = values[e];                                             \
  BARRIER();                                                                           \
  ROLLED for (int width = TEAM / 2; width > 0; width /= 2) {                           \
    if (member < width) {                                                              \
      FOR_OWN_ROWS {                                                                   \
        const Real own = parts[e][lane], other = parts[e][lane + width * MEMBER_STEP]; \
        parts[e][lane] = COMBINE(own, other);                                          \
      }                                                                                \
    }                                                                                  \
    BARRIER();                                                                         \
  }                                                                                    \
  FOR_OWN_ROWS values[e] = parts[e][lane - member * MEMBER_STEP];                      \
  FOR_LANES values[e] = values[e % OWN_ROWS];                                          \
  BARRIER()
#endif

// The same, where each lane has a value of its own.
#define FOLD_AND_SHARE(values, COMBINE)                                                      \
  UNROLLED for (int e = OWN_ROWS; e < WIDTH; ++e) values[0] = COMBINE(values[0], values[e]); \
  SHARE(values, COMBINE)
