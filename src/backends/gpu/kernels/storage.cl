// What all kernels share: reading and writing an element in each kind of storage (operands.h).

#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))

INLINE float float_of_bfloat(ushort bits) { return as_float((uint)bits << 16); }

INLINE ushort bfloat_of_float(float value) {
  const uint bits = as_uint(value);
  return value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

#define READ_plain(from) (*(from))
#define READ_half load_half
#define READ_bfloat(from) float_of_bfloat(*(from))
#define READ_truth(from) (*(from) != 0)
#define WRITE_plain(value, to) (*(to) = (value))
#define WRITE_half(value, to) store_half((float)(value), to)
#define WRITE_bfloat(value, to) (*(to) = bfloat_of_float((float)(value)))
#define WRITE_truth(value, to) (*(to) = (value) != 0)
