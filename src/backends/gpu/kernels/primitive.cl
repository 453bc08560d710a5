// What the kernels of a graph's primitives share. Each runs as a line of work-groups of ITEMS work-items.

// ---- The kernel's head. Tensor k has elements of TYPE_k, in storage of KIND_k. Tensor 0 is the output.

#define PARAMETERS(k) GLOBAL uchar *buffer_##k, ulong offset_##k
#define STAGE                                                                                                \
  KERNEL void NAME(PARAMETERS(0), PARAMETERS(1), PARAMETERS(2), PARAMETERS(3), PARAMETERS(4), PARAMETERS(5), \
                   PARAMETERS(6), PARAMETERS(7), PARAMETERS(8), int round)

#define ELEMENT(k, place) ((GLOBAL TYPE_##k*)(buffer_##k + offset_##k) + (place))
#define GET(k, place) JOIN(READ_, KIND_##k)(ELEMENT(k, place))
#define PUT(k, place, value) JOIN(WRITE_, KIND_##k)(value, ELEMENT(k, place))

// A negative round does nothing. It makes a driver finish compiling before the first real launch.
#define OPEN_ELEMENT                                     \
  const Index i = (Index)GROUP(0) * ITEMS + (Index)LANE; \
  if (round < 0 || i >= COUNT) return

// ---- Teams. Each of ROWS rows has TERMS terms, which are cut into SPLITS runs. The TEAM members of a team take the
// terms of one run in turn. Neighbouring work-items are members of one team, or with INTERLEAVED of neighbouring teams.

#define TEAMS (ITEMS / TEAM)
#define MEMBER_STEP (INTERLEAVED ? TEAMS : 1)

// A team without a row has no terms, but must still reach every barrier.
#define OPEN_TEAM                                                                                    \
  SHARED Real parts[ITEMS];                                                                          \
  const int lane = LANE, member = lane / MEMBER_STEP % TEAM;                                         \
  const Index split = (Index)(GROUP(0) % SPLITS);                                                    \
  const Index row = (Index)(GROUP(0) / SPLITS) * TEAMS + (INTERLEAVED ? lane % TEAMS : lane / TEAM); \
  const bool has_row = round >= 0 && row < ROWS;                                                     \
  const Index first_term = split * RUN, end_term = has_row ? SMALLER(first_term + RUN, (Index)TERMS) : 0

#define FOR_OWN_TERMS for (Index term = first_term + member; term < end_term; term += TEAM)

// Combines the members' values in a tree, and gives each member the result.
#if TEAM == 1
#define SHARE(value, COMBINE)
#else
#define SHARE(value, COMBINE)                                                  \
  parts[lane] = value;                                                         \
  BARRIER();                                                                   \
  ROLLED for (int width = TEAM / 2; width > 0; width /= 2) {                   \
    if (member < width) {                                                      \
      const Real own = parts[lane], other = parts[lane + width * MEMBER_STEP]; \
      parts[lane] = COMBINE(own, other);                                       \
    }                                                                          \
    BARRIER();                                                                 \
  }                                                                            \
  value = parts[lane - member * MEMBER_STEP];                                  \
  BARRIER()
#endif
