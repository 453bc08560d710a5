// The methods of engine/memory_kernels.h. They are one kernel, and take their sizes at run time, so that a device
// compiles only once. `round` names the method, and numbers are passed in the place of the tensors' offsets.

#define TO (buffer_0 + offset_0)
#define FROM (buffer_1 + offset_1)
#define RESULTS ((GLOBAL Result*)buffer_2)
#define GROUPS offset_2
#define COUNT offset_3
#define KIND offset_4  // The byte to fill with, or the type to compare.
#define LENGTH offset_5
#define PITCH offset_6
#define ABSOLUTE offset_7
#define RELATIVE offset_8

// On a GPU all work-items sweep the memory together. On a CPU each is a work-group, and takes one run of it.
#if IS_CPU
#define FOR_OWN(i, count) \
  for (ulong run = ((count) + GROUPS - 1) / GROUPS, i = GROUP(0) * run, end = SMALLER(i + run, count); i < end; ++i)
#else
#define FOR_OWN(i, count) for (ulong i = (ulong)GROUP(0) * ITEMS + LANE; i < (count); i += GROUPS * ITEMS)
#endif

// A work-group's share. `total` is the checksum, or the number of unequal values.
typedef struct {
  ulong total, first_wrong, in_gaps;
  Wide squares, wanted_squares;
} Result;

#define NOWHERE (~(ulong)0)

INLINE ulong checksum_term(ulong word, ulong index) { return (word ^ word >> 31) * (2 * index + 1); }

#if HAS_DOUBLES
INLINE double double_of(ulong bits) {
  union {
    ulong bits;
    double value;
  } both;
  both.bits = bits;
  return both.value;
}

// A device may take a subnormal float for zero, but no subnormal float is a subnormal double.
INLINE double widened(uint bits) {
  if ((bits & 0x7F800000) != 0) return as_float(bits);
  return (double)(bits & 0x7FFFFF) * (bits >> 31 ? -0x1p-149 : 0x1p-149);
}

INLINE ulong bits_at(GLOBAL const uchar* data, ulong i, int type) {
  if (type == F16 || type == BF16) return ((GLOBAL const ushort*)data)[i];
  if (type == F32 || type == S32) return ((GLOBAL const uint*)data)[i];
  return type == F64 ? ((GLOBAL const ulong*)data)[i] : data[i];
}

INLINE double value_of(ulong bits, int type) {
  if (type == F16) return float_of_half((ushort)bits);
  if (type == BF16 || type == F32) return widened((uint)bits << (type == BF16 ? 16 : 0));
  if (type == F64) return double_of(bits);
  return type == S32 ? (int)bits : type == S8 ? (int)(schar)bits : (int)bits;
}
#endif

STAGE {
  AWAIT_EARLIER_KERNELS();
  SHARED Result results[ITEMS];
  Result own = {0, NOWHERE, 0, 0, 0};
  const int kind = KIND;
  const ulong words = ((ulong)TO | (ulong)FROM) % 8 == 0 ? COUNT / 8 : 0, rest = COUNT - 8 * words;
  if (round == FILL) {
    FOR_OWN(i, words) { ((GLOBAL ulong*)TO)[i] = NOWHERE / 0xFF * kind; }
    FOR_OWN(i, rest) { TO[8 * words + i] = kind; }
  } else if (round == COPY) {
    FOR_OWN(i, words) { ((GLOBAL ulong*)TO)[i] = ((GLOBAL ulong*)FROM)[i]; }
    FOR_OWN(i, rest) { TO[8 * words + i] = FROM[8 * words + i]; }
  } else if (round == CHECKSUM) {
    FOR_OWN(i, words) { own.total += checksum_term(((GLOBAL ulong*)FROM)[i], i); }
    FOR_OWN(i, rest) { own.total += checksum_term(FROM[8 * words + i], words + i); }
  } else {
#if HAS_DOUBLES
    // This follows add_run() in verify/compare.cc, with the wanted values in FROM.
    FOR_OWN(i, COUNT) {
      const ulong got = bits_at(TO, i, kind), wanted = bits_at(FROM, i, kind);
      if (LENGTH < PITCH && i % PITCH >= LENGTH) {
        own.in_gaps |= got ^ wanted;
        continue;
      }
      const double x = value_of(got, kind), y = value_of(wanted, kind);
      double difference = fabs(x - y), size = fabs(y);
      if (!(difference <= double_of(ABSOLUTE) + double_of(RELATIVE) * size) || size > 0x1.FFFFFFFFFFFFFp1023) {
        const bool same = x == y || (x != x && y != y);
        if (!same && (round == COMPARE || y != y)) own.first_wrong = SMALLER(own.first_wrong, i);
        if (same) difference = size = 0;
      }
      own.squares += difference * difference;
      own.wanted_squares += size * size;
      own.total += !(difference <= 0);
    }
#endif
  }
  results[LANE] = own;
  BARRIER();
  if (LANE != 0 || round == FILL || round == COPY) return;
  ROLLED for (int lane = 1; lane < ITEMS; ++lane) {
    own.total += results[lane].total;
    own.first_wrong = SMALLER(own.first_wrong, results[lane].first_wrong);
    own.in_gaps |= results[lane].in_gaps;
    own.squares += results[lane].squares;
    own.wanted_squares += results[lane].wanted_squares;
  }
  RESULTS[GROUP(0)] = own;
}
