// The portability header for OpenCL C 1.2. portable.cuh gives the same names their meaning in CUDA.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

// A loop that a driver declines to unroll is no news to the user, and nor is a condition that the shape decides.
#pragma clang diagnostic ignored "-Wpass-failed"
#pragma clang diagnostic ignored "-Wconstant-logical-operand"

#if ITEMS > 0
#define KERNEL __kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
#else
#define KERNEL __kernel
#endif
#define INLINE static inline __attribute__((always_inline))
#define GLOBAL __global
#define RESTRICT __restrict__
#define AWAIT_EARLIER_KERNELS()
#define SHARED __local __attribute__((aligned(16)))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define QUICK_QUOTIENT(p, q) ((p) / (q))
#define QUICK_SELECT(condition, p, q) ((condition) ? (p) : (q))
#define QUICK_EXP2 exp2
#define schar char

// A work-item's place in the whole range, its work-group's place, and its own in a work-group of one dimension.
#define ITEM(axis) get_global_id(axis)
#define GROUP(axis) get_group_id(axis)
#define LANE get_local_id(0)

#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)

// Vectors have WIDTH lanes. As a type of storage, `half` needs no extension.
#if WIDTH == 1
#define VECTOR(T) T
#define LOAD(from) (*(from))
#define STORE(values, to) (*(to) = (values))
#define OF_WIDTH(name) name
#else
#define VECTOR(T) JOIN(T, WIDTH)
#define LOAD(from) JOIN(vload, WIDTH)(0, from)
#define STORE(values, to) JOIN(vstore, WIDTH)(values, 0, to)
#define OF_WIDTH(name) JOIN(name, WIDTH)
#endif
#define CONVERT(T, values) JOIN(convert_, VECTOR(T))(values)
#define LANEWISE(FUNCTION, values) FUNCTION(values)

INLINE float float_of_half(ushort bits) { return vload_half(0, (const half*)&bits); }

INLINE ushort half_of_float(float value) {
  ushort bits;
  vstore_half_rte(value, 0, (half*)&bits);
  return bits;
}

INLINE VECTOR(float) floats_of_halves(VECTOR(ushort) bits) { return OF_WIDTH(vload_half)(0, (const half*)&bits); }

INLINE VECTOR(ushort) halves_of_floats(VECTOR(float) values) {
  VECTOR(ushort) bits;
  JOIN(OF_WIDTH(vstore_half), _rte)(values, 0, (half*)&bits);
  return bits;
}

// So many elements, which one instruction loads.
#define CHUNK(T, count) JOIN(T, JOIN(SUFFIX_, count))
#define SUFFIX_1
#define SUFFIX_2 2
#define SUFFIX_4 4
#define SUFFIX_8 8
#define SUFFIX_16 16

// `bytes` is a constant that divides both the address and the vector's size, and is at most 16. A compiler takes the
// address of a vload to be aligned only for one element, and that of a vector for all of it.
#if WIDTH > 1 && defined(__clang__)
#define IN_MEMORY(place, bytes) \
  ((GLOBAL struct __attribute__((packed, aligned(bytes))) { __typeof__(LOAD(place)) lanes; }*)(place))->lanes
#define LOAD_ALIGNED(from, bytes) IN_MEMORY(from, bytes)
#define STORE_ALIGNED(values, to, bytes) (IN_MEMORY(to, bytes) = (values))
#else
#define LOAD_ALIGNED(from, bytes) LOAD(from)
#define STORE_ALIGNED(values, to, bytes) STORE(values, to)
#endif

#define load_half(from) vload_half(0, (GLOBAL const half*)(from))
#define store_half(value, to) vstore_half_rte(value, 0, (GLOBAL half*)(to))
#define load_halves(from, bytes) floats_of_halves(LOAD_ALIGNED(from, bytes))
#define store_halves(values, to, bytes) STORE_ALIGNED(halves_of_floats(values), to, bytes)
#define load_bfloats(from, bytes) JOIN(as_, VECTOR(float))(CONVERT(uint, LOAD_ALIGNED(from, bytes)) << 16)
#define store_bfloats(values, to, bytes) STORE_ALIGNED(bfloats_of_floats(values), to, bytes)

INLINE VECTOR(ushort) bfloats_of_floats(VECTOR(float) values) {
  const VECTOR(uint) bits = JOIN(as_, VECTOR(uint))(values);
  return CONVERT(ushort, values != values ? (VECTOR(uint))(0x7FC0) : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}
