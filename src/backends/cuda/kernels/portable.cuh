// The portability header for CUDA: OpenCL C's names, as far as the shared kernels use them. It needs no other header.
typedef signed char schar;
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#if defined(ALL_REGISTERS)
#define KERNEL extern "C" __global__ __launch_bounds__(ITEMS, 1)
#elif defined(GROUPS_AT_ONCE)  // The compiler then keeps to the registers that let so many share a multiprocessor.
#define KERNEL extern "C" __global__ __launch_bounds__(ITEMS, GROUPS_AT_ONCE)
#elif ITEMS > 0
#define KERNEL extern "C" __global__ __launch_bounds__(ITEMS)
#else
#define KERNEL extern "C" __global__
#endif
#define INLINE static __device__ __forceinline__
#define GLOBAL
// From Hopper on, a kernel may start before the one ahead of it has ended, so it waits before it touches a tensor. The
// compiler takes what a restricted pointer reads for unchanging, and would be free to load it before that wait.
#define AWAIT_EARLIER_KERNELS await_earlier_kernels
#if __CUDA_ARCH__ >= 900
#define RESTRICT
#else
#define RESTRICT __restrict__
#endif
#define SHARED __shared__ __align__(16)
#define BARRIER() __syncthreads()
#define ALIGNED(pointer, bytes) __builtin_assume_aligned(pointer, bytes)
#define QUICK_QUOTIENT(p, q) ((p)*quick_reciprocal(q))
#define QUICK_SELECT(condition, p, q) chosen<Real>(condition, p, q)
#define QUICK_EXP2 quick_exp2
#define as_float __uint_as_float
#define as_uint __float_as_uint

// Both values are computed. A branch round one of them would keep a thread from overlapping its elements.
template <class T>
INLINE T chosen(bool condition, T p, T q) {
  return condition ? p : q;
}

INLINE uint along(int axis, uint x, uint y, uint z) { return axis == 0 ? x : axis == 1 ? y : z; }
#define ALONG(axis, sizes) along(axis, sizes.x, sizes.y, sizes.z)

// A grid has at most 65535 blocks in y and in z, so a larger one is launched as a line.
INLINE Unsigned GROUP(int axis) {
  if (!GRID_IS_A_LINE) return ALONG(axis, blockIdx);
  const uint across = (RANGE_0 + blockDim.x - 1) / blockDim.x, down = (RANGE_1 + blockDim.y - 1) / blockDim.y;
  return along(axis, blockIdx.x % across, blockIdx.x / across % down, blockIdx.x / across / down);
}
#define ITEM(axis) (GROUP(axis) * ALONG(axis, blockDim) + ALONG(axis, threadIdx))
#define LANE threadIdx.x

#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)

#define EACH_LANE(T, value)                                                       \
  Vector<T> result;                                                               \
  _Pragma("unroll") for (int i = 0; i < WIDTH; ++i) result.lanes[i] = (T)(value); \
  return result

template <class T>
struct Vector {
  T lanes[WIDTH];

  Vector() = default;
  __device__ Vector(T all) { _Pragma("unroll") for (int i = 0; i < WIDTH; ++i) lanes[i] = all; }
  friend __device__ Vector operator+(const Vector& a, const Vector& b) { EACH_LANE(T, a.lanes[i] + b.lanes[i]); }
  friend __device__ Vector operator-(const Vector& a, const Vector& b) { EACH_LANE(T, a.lanes[i] - b.lanes[i]); }
  friend __device__ Vector operator*(const Vector& a, const Vector& b) { EACH_LANE(T, a.lanes[i] * b.lanes[i]); }
};

template <class T>
INLINE Vector<T> LOAD(const T* from) {
  EACH_LANE(T, from[i]);
}

template <class T>
INLINE void STORE(const Vector<T>& values, T* to) {
  _Pragma("unroll") for (int i = 0; i < WIDTH; ++i) to[i] = values.lanes[i];
}

template <class T, class From, class Function>
INLINE Vector<T> mapped(const Vector<From>& values, Function function) {
  EACH_LANE(T, function(values.lanes[i]));
}

#define VECTOR(T) Vector<T>
#define CONVERT(T, values) mapped<T>(values, [](auto lane) { return lane; })
#define LANEWISE(FUNCTION, values) mapped<Real>(values, [](Real lane) { return FUNCTION(lane); })

// The compiler makes an access as wide as its type's alignment, and does not join narrower ones by itself.
template <int kBytes>
struct __align__(kBytes) Words {
  uint words[kBytes / 4];
};

template <>
struct Words<1> {
  uchar byte;
};

template <>
struct Words<2> {
  ushort bytes;
};

// So many elements, which one instruction loads, and which stay packed in their registers.
template <class T, int kCount>
union Chunk {
  Words<sizeof(T) * kCount> words;
  T elements[kCount];

  Chunk() = default;
  __device__ Chunk(T all) { _Pragma("unroll") for (int i = 0; i < kCount; ++i) elements[i] = all; }
};
#define CHUNK(T, count) Chunk<T, count>

template <int kBytes, class T>
INLINE Vector<T> load_aligned(const T* from) {
  if constexpr (kBytes < 4 || kBytes <= sizeof(T)) {
    return LOAD(from);
  } else {
    Vector<T> result;
    _Pragma("unroll") for (int i = 0; i < WIDTH; i += kBytes / sizeof(T)) {
      const Words<kBytes> piece = *(const Words<kBytes>*)ALIGNED(from + i, kBytes);
      memcpy(result.lanes + i, &piece, kBytes);
    }
    return result;
  }
}

template <int kBytes, class T>
INLINE void store_aligned(const Vector<T>& values, T* to) {
  if constexpr (kBytes < 4 || kBytes <= sizeof(T)) {
    STORE(values, to);
  } else {
    _Pragma("unroll") for (int i = 0; i < WIDTH; i += kBytes / sizeof(T)) {
      Words<kBytes> piece;
      memcpy(&piece, values.lanes + i, kBytes);
      *(Words<kBytes>*)ALIGNED(to + i, kBytes) = piece;
    }
  }
}

// One instruction rounds two floats.
template <class Function>
INLINE Vector<ushort> in_pairs(const Vector<float>& values, Function rounded_pair) {
  Vector<ushort> result;
  _Pragma("unroll") for (int i = 0; i < WIDTH; i += 2) {
    const uint pair = rounded_pair(values.lanes[i], values.lanes[WIDTH > 1 ? i + 1 : i]);
    memcpy(result.lanes + i, &pair, WIDTH > 1 ? 4 : 2);
  }
  return result;
}

// `bytes` is a constant that divides both the address and the vector's size, and is at most 16.
#define LOAD_ALIGNED(from, bytes) load_aligned<(bytes)>(from)
#define STORE_ALIGNED(values, to, bytes) store_aligned<(bytes)>(values, to)

#define load_half(from) float_of_half(*(from))
#define store_half(value, to) (*(to) = half_of_float(value))
#define load_halves(from, bytes) \
  mapped<float>(LOAD_ALIGNED(from, bytes), [](ushort bits) { return float_of_half(bits); })
#define load_bfloats(from, bytes) \
  mapped<float>(LOAD_ALIGNED(from, bytes), [](ushort bits) { return float_of_bfloat(bits); })
#define store_halves(values, to, bytes) \
  STORE_ALIGNED(in_pairs(values, [](float low, float high) { return halves_of_floats(low, high); }), to, bytes)
#define store_bfloats(values, to, bytes) \
  STORE_ALIGNED(in_pairs(values, [](float low, float high) { return bfloats_of_floats(low, high); }), to, bytes)
